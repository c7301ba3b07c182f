toolkit_add_plugin(image_masks SOURCES image_masks.cpp mask_layout.cpp LIBRARIES plugin_common)
