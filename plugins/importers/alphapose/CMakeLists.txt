toolkit_add_plugin(alphapose SOURCES alphapose.cpp LIBRARIES plugin_pose)
