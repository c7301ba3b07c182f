toolkit_add_plugin(resize SOURCES antialias.cpp bilinear.cpp resize.cpp
  LIBRARIES plugin_common OpenCV::OpenCV)
