toolkit_add_plugin(detector_boxes SOURCES box_file.cpp detector_boxes.cpp
  LIBRARIES plugin_coco_file plugin_pose nlohmann_json::nlohmann_json)
