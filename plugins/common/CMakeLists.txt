find_package(Boost REQUIRED)
find_package(simdjson REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)

# Static, so each plugin carries the parts that it uses and depends on no other.
add_library(plugin_common STATIC
  detection_index.cpp files.cpp geometry.cpp grid.cpp json_list.cpp labels.cpp locate.cpp mask_coding.cpp
  masks.cpp objects.cpp pairs.cpp regrid.cpp segments.cpp volume_dataset.cpp volume_statistics.cpp)
target_include_directories(plugin_common PUBLIC "${PROJECT_SOURCE_DIR}/plugins")
target_link_libraries(plugin_common PUBLIC toolkit::sdk PRIVATE Boost::headers)
target_sources(plugin_common PRIVATE names.cpp)
target_link_libraries(plugin_common PRIVATE "${UTF8PROC_LIBRARY}")

add_library(plugin_coco_file STATIC
  box_metric.cpp box_review.cpp coco_file.cpp coco_layout.cpp coco_scoring.cpp result_names.cpp)
target_link_libraries(plugin_coco_file PUBLIC plugin_common PRIVATE simdjson::simdjson)

# For the plugins that use vectorized.hpp.
add_library(plugin_vectorized INTERFACE)
target_compile_options(plugin_vectorized INTERFACE -O3 -ffp-contract=off)

add_library(plugin_synthetic STATIC synthetic.cpp)
target_link_libraries(plugin_synthetic PUBLIC plugin_common PRIVATE OpenCV::OpenCV)

add_library(plugin_overlay STATIC overlay_files.cpp video_writer.cpp)
target_link_libraries(plugin_overlay PUBLIC plugin_common OpenCV::OpenCV FFmpeg::FFmpeg)

find_package(yaml-cpp REQUIRED)
add_library(plugin_yaml STATIC yaml_file.cpp)
target_link_libraries(plugin_yaml PUBLIC plugin_common yaml-cpp)

add_library(plugin_yolo STATIC yolo_classes.cpp yolo_files.cpp yolo_layout.cpp)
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
add_library(plugin_pose STATIC joint_names.cpp pose_kind.cpp poses.cpp skeleton.cpp)
target_include_directories(plugin_pose PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_link_libraries(plugin_pose PUBLIC plugin_common PRIVATE plugin_yaml)

# A model of a family has its own manifest, followed by the recipe and the flags that they all share.
# Both may name CMake variables, as @name@.
function(toolkit_add_family_model name shared library)
  set(shared "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${shared}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS manifest.yaml "${shared}")
  file(READ manifest.yaml own)
  file(READ "${shared}" recipe)
  file(CONFIGURE OUTPUT whole_manifest.yaml @ONLY CONTENT "${own}${recipe}")
  toolkit_add_plugin(${name} SOURCES ${name}.cpp LIBRARIES ${library}
    MANIFEST "${CMAKE_CURRENT_BINARY_DIR}/whole_manifest.yaml")
endfunction()

function(toolkit_add_pose_model name)
  toolkit_add_family_model(${name} pose_recipe.yaml plugin_pose)
endfunction()

# toolkit_add_ssd_model(<name> [<the options of its normalize transform>])
function(toolkit_add_ssd_model name)
  set(normalization "${ARGN}")
  set(classes "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/coco_classes.yaml")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${classes}")
  file(READ "${classes}" coco_classes)
  toolkit_add_family_model(${name} ssd_recipe.yaml plugin_common)
endfunction()
