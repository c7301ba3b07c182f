toolkit_add_plugin(label_images SOURCES label_images.cpp layouts.cpp objects.cpp
  LIBRARIES plugin_common OpenCV::OpenCV)
