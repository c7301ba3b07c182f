toolkit_add_plugin(video_reader
  SOURCES video_file.cpp video_reader.cpp
  LIBRARIES plugin_common FFmpeg::FFmpeg OpenCV::OpenCV)
