toolkit_add_plugin(integral_l1 SOURCES integral_l1.cpp LIBRARIES plugin_pose)
