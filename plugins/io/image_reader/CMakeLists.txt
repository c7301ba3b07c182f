find_package(JPEG REQUIRED)
toolkit_add_plugin(image_reader SOURCES image_reader.cpp jpeg_check.cpp plain_jpeg.cpp quick_huffman.cpp
  LIBRARIES plugin_common plugin_vectorized JPEG::JPEG OpenCV::OpenCV)
