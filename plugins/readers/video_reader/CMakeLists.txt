toolkit_add_plugin(video_reader
  SOURCES stream.cpp video_file.cpp video_reader.cpp
  LIBRARIES plugin_common FFmpeg::FFmpeg OpenCV::OpenCV ${CMAKE_DL_LIBS})
