toolkit_add_plugin(coco_bbox SOURCES coco_bbox.cpp scoring.cpp LIBRARIES plugin_coco_file)
