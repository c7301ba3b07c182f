toolkit_add_plugin(object_files SOURCES object_files.cpp polygon.cpp LIBRARIES plugin_common OpenCV::OpenCV)
