toolkit_add_plugin(yolo SOURCES layout.cpp yolo.cpp LIBRARIES plugin_yaml)
