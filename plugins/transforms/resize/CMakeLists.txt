toolkit_add_plugin(resize SOURCES antialias.cpp in_graph.cpp resize.cpp
  LIBRARIES plugin_common plugin_vectorized OpenCV::OpenCV)
