toolkit_add_plugin(mask_files SOURCES mask_files.cpp LIBRARIES plugin_common OpenCV::OpenCV)
