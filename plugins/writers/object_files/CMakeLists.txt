toolkit_add_plugin(object_files
  SOURCES coco_dataset.cpp object_files.cpp pictures.cpp polygon.cpp text_labels.cpp
  LIBRARIES plugin_pose OpenCV::OpenCV nlohmann_json::nlohmann_json pugixml::pugixml)
