find_package(Boost REQUIRED)
find_package(simdjson REQUIRED)

# Static, so each plugin carries the parts that it uses and depends on no other.
add_library(plugin_common STATIC
  detection_index.cpp files.cpp geometry.cpp grid.cpp labels.cpp mask_coding.cpp masks.cpp
  objects.cpp output_guard.cpp pairs.cpp regrid.cpp volume_dataset.cpp volume_statistics.cpp)
target_include_directories(plugin_common PUBLIC "${PROJECT_SOURCE_DIR}/plugins")
target_link_libraries(plugin_common PUBLIC toolkit::sdk PRIVATE Boost::headers)

add_library(plugin_coco_file STATIC coco_file.cpp)
target_link_libraries(plugin_coco_file PUBLIC plugin_common PRIVATE simdjson::simdjson)

add_library(plugin_synthetic STATIC synthetic.cpp)
target_link_libraries(plugin_synthetic PUBLIC plugin_common PRIVATE OpenCV::OpenCV)
