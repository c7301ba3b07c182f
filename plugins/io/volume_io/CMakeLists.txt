# ITK's CMake package demands every module's dependencies, so its libraries are found directly.
find_path(ITK_INCLUDE_DIR itkImageIOBase.h PATH_SUFFIXES ITK-5.2 ITK-5.3 ITK-5.4 REQUIRED)
find_path(GDCM_INCLUDE_DIR gdcmReader.h PATH_SUFFIXES gdcm-3.0 REQUIRED)
find_package(ZLIB REQUIRED)
string(REGEX MATCH "-[0-9.]+$" version "${ITK_INCLUDE_DIR}")

add_library(ITK::IO INTERFACE IMPORTED)
target_include_directories(ITK::IO INTERFACE "${ITK_INCLUDE_DIR}" "${GDCM_INCLUDE_DIR}")
set(modules ITKIONIFTI ITKIONRRD ITKIOMeta ITKIOGDCM ITKIOImageBase ITKCommon ITKniftiio itksys itkvnl)
list(TRANSFORM modules APPEND "${version}")
foreach(module IN LISTS modules ITEMS gdcmMSFF gdcmDSED gdcmCommon)
  find_library(${module}_LIBRARY ${module} REQUIRED)
  target_link_libraries(ITK::IO INTERFACE "${${module}_LIBRARY}")
endforeach()

toolkit_add_plugin(volume_io
  SOURCES complaints.cpp dicom.cpp itk_files.cpp label_files.cpp nifti.cpp patient.cpp volume_io.cpp
  LIBRARIES plugin_common ITK::IO OpenCV::OpenCV ZLIB::ZLIB)
