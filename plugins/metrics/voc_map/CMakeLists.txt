toolkit_add_plugin(voc_map SOURCES voc_map.cpp LIBRARIES plugin_coco_file)
