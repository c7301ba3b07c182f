toolkit_add_plugin(ssd_crop SOURCES ssd_crop.cpp LIBRARIES plugin_common)
