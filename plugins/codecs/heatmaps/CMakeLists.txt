toolkit_add_plugin(heatmaps SOURCES batch_decoding.cpp heatmaps.cpp suppression.cpp LIBRARIES plugin_pose)
