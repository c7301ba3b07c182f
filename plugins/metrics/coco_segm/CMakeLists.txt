toolkit_add_plugin(coco_segm SOURCES coco_segm.cpp mask_files.cpp LIBRARIES plugin_coco_file)
