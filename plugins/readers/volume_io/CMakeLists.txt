# ITK's CMake package demands every module's dependencies, so its libraries are found directly.
find_path(ITK_INCLUDE_DIR itkImageIOBase.h PATH_SUFFIXES ITK-5.2 ITK-5.3 ITK-5.4 REQUIRED)
find_path(NIFTI_INCLUDE_DIR nifti2_io.h PATH_SUFFIXES nifti REQUIRED)
find_library(NIFTI_LIBRARY nifti2 REQUIRED)
find_package(ZLIB REQUIRED)
string(REGEX MATCH "-[0-9.]+$" version "${ITK_INCLUDE_DIR}")

add_library(ITK::IO INTERFACE IMPORTED)
target_include_directories(ITK::IO INTERFACE "${ITK_INCLUDE_DIR}")
set(modules ITKIONRRD ITKIOMeta ITKIOGDCM ITKIOImageBase ITKCommon ITKMetaIO itksys itkvnl)
list(TRANSFORM modules APPEND "${version}")
foreach(module IN LISTS modules)
  find_library(${module}_LIBRARY ${module} REQUIRED)
  target_link_libraries(ITK::IO INTERFACE "${${module}_LIBRARY}")
endforeach()

add_library(NIFTI::nifti2 INTERFACE IMPORTED)
target_include_directories(NIFTI::nifti2 INTERFACE "${NIFTI_INCLUDE_DIR}")
target_link_libraries(NIFTI::nifti2 INTERFACE "${NIFTI_LIBRARY}")

toolkit_add_plugin(volume_io
  SOURCES dicom.cpp itk_files.cpp label_files.cpp nifti.cpp volume_io.cpp
    dicom_header.cpp meta_header.cpp nifti_header.cpp nrrd_header.cpp patient.cpp stored_data.cpp volume.cpp
    class_map.cpp dicom_result.cpp outlines.cpp probability_files.cpp
    rtstruct_files.cpp seg_files.cpp slicer_files.cpp
  LIBRARIES plugin_dicom NIFTI::nifti2 ITK::IO OpenCV::OpenCV ZLIB::ZLIB)
target_compile_definitions(volume_io_plugin PRIVATE TOOLKIT_VERSION="${PROJECT_VERSION}")
