toolkit_add_plugin(heatmap_mse SOURCES heatmap_mse.cpp LIBRARIES plugin_pose)
