find_package(simdjson REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

# Static, so each plugin carries the parts that it uses and depends on no other.
add_library(plugin_common STATIC
  boxes/detection_index.cpp boxes/objects.cpp
  files/files.cpp files/json_list.cpp files/locate.cpp files/names.cpp files/pairs.cpp
  instances/outline.cpp instances/run_lengths.cpp
  masks/labels.cpp masks/mask_coding.cpp masks/masks.cpp masks/segments.cpp
  volumes/grid.cpp volumes/nonzero_mask.cpp volumes/regrid.cpp volumes/unet_stages.cpp
  volumes/volume_dataset.cpp volumes/volume_statistics.cpp)
target_include_directories(plugin_common PUBLIC "${PROJECT_SOURCE_DIR}/plugins")
target_link_libraries(plugin_common
  PUBLIC toolkit::sdk Boost::headers PRIVATE simdjson::simdjson "${UTF8PROC_LIBRARY}")

add_library(plugin_coco_file STATIC
  boxes/box_metric.cpp boxes/box_review.cpp boxes/coco_file.cpp boxes/coco_layout.cpp
  boxes/coco_scoring.cpp boxes/label_doubts.cpp boxes/result_names.cpp boxes/scored_objects.cpp)
target_link_libraries(plugin_coco_file PUBLIC plugin_common PRIVATE simdjson::simdjson)

find_package(ZLIB REQUIRED)
find_path(GDCM_INCLUDE_DIR gdcmReader.h PATH_SUFFIXES gdcm-3.0 REQUIRED)
add_library(GDCM::GDCM INTERFACE IMPORTED GLOBAL)
target_include_directories(GDCM::GDCM INTERFACE "${GDCM_INCLUDE_DIR}")
foreach(module gdcmMSFF gdcmDSED gdcmCommon)
  find_library(${module}_LIBRARY ${module} REQUIRED)
  target_link_libraries(GDCM::GDCM INTERFACE "${${module}_LIBRARY}")
endforeach()
add_library(plugin_dicom STATIC
  dicom/character_sets.cpp dicom/file.cpp dicom/frames.cpp dicom/item.cpp dicom/patient_folders.cpp
  dicom/rasterize.cpp dicom/references.cpp dicom/rtstruct.cpp dicom/seg.cpp dicom/structure_masks.cpp
  dicom/structures.cpp)
target_link_libraries(plugin_dicom PUBLIC plugin_common GDCM::GDCM PRIVATE ZLIB::ZLIB)

add_library(plugin_set_loss STATIC boxes/assignment.cpp transformers/set_loss.cpp)
target_link_libraries(plugin_set_loss PUBLIC plugin_common)

add_library(plugin_tracks STATIC tracks/mot_text.cpp)
target_link_libraries(plugin_tracks PUBLIC plugin_set_loss)

add_library(plugin_plan STATIC plans/plan.cpp)
target_link_libraries(plugin_plan PUBLIC plugin_common)

# For the plugins that use vectorized.hpp.
add_library(plugin_vectorized INTERFACE)
target_compile_options(plugin_vectorized INTERFACE -O3 -ffp-contract=off)

add_library(plugin_synthetic STATIC synthetic/synthetic.cpp)
target_link_libraries(plugin_synthetic PUBLIC plugin_common PRIVATE OpenCV::OpenCV)

add_library(plugin_overlay STATIC images/overlay_files.cpp)
target_link_libraries(plugin_overlay PUBLIC plugin_common OpenCV::OpenCV)
# It is compiled, and so checked, in every build.
add_library(plugin_no_video OBJECT images/no_video_writer.cpp)
target_link_libraries(plugin_no_video PRIVATE plugin_common OpenCV::OpenCV)
if(TOOLKIT_VIDEO)
  target_sources(plugin_overlay PRIVATE images/sound_track.cpp images/video_writer.cpp)
  target_link_libraries(plugin_overlay PRIVATE FFmpeg::FFmpeg)
else()
  target_link_libraries(plugin_overlay PRIVATE plugin_no_video)
endif()

find_package(yaml-cpp REQUIRED)
add_library(plugin_yaml STATIC files/yaml_file.cpp)
target_link_libraries(plugin_yaml PUBLIC plugin_common yaml-cpp)

add_library(plugin_yolo STATIC boxes/yolo_classes.cpp boxes/yolo_files.cpp boxes/yolo_layout.cpp)
target_link_libraries(plugin_yolo PUBLIC plugin_common PRIVATE plugin_yaml)

# The skeletons under data/ are built in, by their file names.
file(GLOB skeletons CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/data/skeletons/*.yaml")
foreach(file IN LISTS skeletons)
  cmake_path(GET file STEM name)
  toolkit_string_literal("${file}" text)
  string(APPEND entries "{\"${name}\", ${text}},\n")
endforeach()
file(CONFIGURE OUTPUT generated/built_in_skeletons.hpp @ONLY CONTENT "#pragma once
inline constexpr const char* kBuiltInSkeletons[][2]{@entries@};\n")
add_library(plugin_pose STATIC poses/joint_names.cpp poses/pose_kind.cpp poses/poses.cpp poses/skeleton.cpp)
target_include_directories(plugin_pose PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_link_libraries(plugin_pose PUBLIC plugin_common PRIVATE plugin_yaml)

foreach(part common coco_file dicom plan set_loss synthetic tracks overlay yaml yolo pose)
  toolkit_unify(plugin_${part})
  toolkit_use_headers(plugin_pch plugin_${part})
endforeach()

# A model of a family has its own manifest, followed by the recipe and the flags that they all share.
# Both may name CMake variables, as @name@.
# Further arguments are its sources besides <name>.cpp.
function(toolkit_add_family_model name shared library)
  set(classes "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/boxes/coco_classes.yaml")
  file(READ "${classes}" coco_classes)
  set(shared "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${shared}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS manifest.yaml "${shared}" "${classes}")
  file(READ manifest.yaml own)
  file(READ "${shared}" recipe)
  file(CONFIGURE OUTPUT whole_manifest.yaml @ONLY CONTENT "${own}${recipe}")
  toolkit_add_plugin(${name} SOURCES ${name}.cpp ${ARGN} LIBRARIES ${library}
    MANIFEST "${CMAKE_CURRENT_BINARY_DIR}/whole_manifest.yaml")
endfunction()

# toolkit_add_pose_model(<name> [<the options of the model in its demo>])
function(toolkit_add_pose_model name)
  set(demo_model "${ARGN}")
  toolkit_add_family_model(${name} poses/pose_recipe.yaml plugin_pose)
endfunction()

# toolkit_add_ssd_model(<name> [<the options of its normalize transform>])
function(toolkit_add_ssd_model name)
  set(normalization "${ARGN}")
  toolkit_add_family_model(${name} boxes/ssd_recipe.yaml plugin_common)
endfunction()

function(toolkit_add_query_model name)
  toolkit_add_family_model(${name} transformers/query_recipe.yaml plugin_common ${ARGN})
endfunction()
