toolkit_add_plugin(video_reader SOURCES video_reader.cpp LIBRARIES plugin_common OpenCV::Video)
