toolkit_add_plugin(synthetic_boxes SOURCES synthetic_boxes.cpp LIBRARIES plugin_common OpenCV::OpenCV)
