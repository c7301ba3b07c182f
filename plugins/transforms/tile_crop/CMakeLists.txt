toolkit_add_plugin(tile_crop SOURCES tile_crop.cpp LIBRARIES plugin_common)
