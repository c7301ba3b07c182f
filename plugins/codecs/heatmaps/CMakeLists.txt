toolkit_add_plugin(heatmaps SOURCES dark.cpp heatmaps.cpp suppression.cpp LIBRARIES plugin_pose)
