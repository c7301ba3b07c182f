find_package(JPEG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)
find_library(WEBP_DEMUX_LIBRARY webpdemux REQUIRED)
toolkit_add_plugin(image_reader
  SOURCES bands.cpp image_reader.cpp jpeg.cpp orientation.cpp
    tiff_file.cpp tiff_image.cpp tiff_samples.cpp
  LIBRARIES plugin_common plugin_vectorized JPEG::JPEG TIFF::TIFF OpenCV::OpenCV
    "${EXIF_LIBRARY}" "${WEBP_DEMUX_LIBRARY}")
