toolkit_add_plugin(coco SOURCES coco.cpp LIBRARIES plugin_coco_file)
