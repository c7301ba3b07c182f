toolkit_add_plugin(coco_poses SOURCES annotation_files.cpp coco_poses.cpp yolo_poses.cpp
  LIBRARIES plugin_pose plugin_coco_file plugin_yaml plugin_yolo)
