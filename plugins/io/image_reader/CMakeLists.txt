find_package(JPEG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
toolkit_add_plugin(image_reader
  SOURCES bands.cpp image_reader.cpp jpeg_check.cpp plain_jpeg.cpp quick_huffman.cpp
    tiff_file.cpp tiff_image.cpp tiff_samples.cpp
  LIBRARIES plugin_common plugin_vectorized JPEG::JPEG TIFF::TIFF OpenCV::OpenCV)
