toolkit_add_plugin(class_masks SOURCES class_masks.cpp regions.cpp LIBRARIES plugin_common)
