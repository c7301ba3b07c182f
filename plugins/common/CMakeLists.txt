find_package(Boost REQUIRED)
find_package(simdjson REQUIRED)

# Static, so each plugin carries the parts that it uses and depends on no other.
add_library(plugin_common STATIC
  detection_index.cpp files.cpp geometry.cpp grid.cpp json_list.cpp labels.cpp mask_coding.cpp masks.cpp
  objects.cpp output_guard.cpp pairs.cpp regrid.cpp volume_dataset.cpp volume_statistics.cpp)
target_include_directories(plugin_common PUBLIC "${PROJECT_SOURCE_DIR}/plugins")
target_link_libraries(plugin_common PUBLIC toolkit::sdk PRIVATE Boost::headers)

add_library(plugin_coco_file STATIC coco_file.cpp coco_layout.cpp coco_scoring.cpp)
target_link_libraries(plugin_coco_file PUBLIC plugin_common PRIVATE simdjson::simdjson)

add_library(plugin_synthetic STATIC synthetic.cpp)
target_link_libraries(plugin_synthetic PUBLIC plugin_common PRIVATE OpenCV::OpenCV)

add_library(plugin_overlay STATIC overlay_files.cpp)
target_link_libraries(plugin_overlay PUBLIC plugin_common OpenCV::Video)

# The skeletons under data/ are built in, by their file names.
find_package(yaml-cpp REQUIRED)
file(GLOB skeletons CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/data/skeletons/*.yaml")
foreach(file IN LISTS skeletons)
  cmake_path(GET file STEM name)
  toolkit_string_literal("${file}" text)
  string(APPEND entries "{\"${name}\", ${text}},\n")
endforeach()
file(CONFIGURE OUTPUT generated/built_in_skeletons.hpp @ONLY CONTENT "#pragma once
inline constexpr const char* kBuiltInSkeletons[][2]{@entries@};\n")
add_library(plugin_pose STATIC poses.cpp skeleton.cpp)
target_include_directories(plugin_pose PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_link_libraries(plugin_pose PUBLIC plugin_common PRIVATE yaml-cpp)

# A pose network's manifest is its own, followed by the recipe and the flags that they all share.
function(toolkit_add_pose_model name)
  set(shared "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/pose_recipe.yaml")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS manifest.yaml "${shared}")
  file(READ manifest.yaml own)
  file(READ "${shared}" recipe)
  file(CONFIGURE OUTPUT whole_manifest.yaml @ONLY CONTENT "${own}${recipe}")
  toolkit_add_plugin(${name} SOURCES ${name}.cpp LIBRARIES plugin_pose
    MANIFEST "${CMAKE_CURRENT_BINARY_DIR}/whole_manifest.yaml")
endfunction()
