toolkit_add_plugin(resize SOURCES antialias.cpp resize.cpp
  LIBRARIES plugin_common OpenCV::OpenCV)
