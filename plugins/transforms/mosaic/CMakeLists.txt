toolkit_add_plugin(mosaic SOURCES mosaic.cpp LIBRARIES plugin_common OpenCV::OpenCV)
