toolkit_add_plugin(heatmaps SOURCES heatmaps.cpp suppression.cpp LIBRARIES plugin_pose)
