toolkit_add_plugin(image_reader SOURCES image_reader.cpp LIBRARIES plugin_common OpenCV::OpenCV)
