toolkit_add_plugin(resize SOURCES resize.cpp LIBRARIES plugin_common OpenCV::OpenCV)
