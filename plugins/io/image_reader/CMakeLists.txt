find_package(JPEG REQUIRED)
toolkit_add_plugin(image_reader SOURCES image_reader.cpp plain_jpeg.cpp
  LIBRARIES plugin_common JPEG::JPEG OpenCV::OpenCV)
set_source_files_properties(plain_jpeg.cpp PROPERTIES COMPILE_OPTIONS -O3)
