toolkit_add_plugin(vitpose SOURCES vitpose.cpp LIBRARIES plugin_pose)
