toolkit_add_plugin(rotate SOURCES rotate.cpp LIBRARIES plugin_common OpenCV::OpenCV)
