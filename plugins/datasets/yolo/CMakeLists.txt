toolkit_add_plugin(yolo SOURCES yolo.cpp LIBRARIES plugin_yolo)
