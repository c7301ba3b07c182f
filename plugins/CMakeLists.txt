find_package(Boost REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)

# OpenCV's CMake package comes only with all its modules and their GUI libraries, so those that
# are needed are found directly.
find_path(OPENCV_INCLUDE_DIR opencv2/core.hpp PATH_SUFFIXES opencv4 REQUIRED)
add_library(OpenCV::OpenCV INTERFACE IMPORTED)
target_include_directories(OpenCV::OpenCV INTERFACE "${OPENCV_INCLUDE_DIR}")
foreach(module imgcodecs imgproc core)
  find_library(OPENCV_${module}_LIBRARY opencv_${module} REQUIRED)
  target_link_libraries(OpenCV::OpenCV INTERFACE "${OPENCV_${module}_LIBRARY}")
endforeach()

if(TOOLKIT_VIDEO)
  find_path(FFMPEG_INCLUDE_DIR libavformat/avformat.h PATH_SUFFIXES ffmpeg REQUIRED)
  add_library(FFmpeg::FFmpeg INTERFACE IMPORTED)
  target_include_directories(FFmpeg::FFmpeg INTERFACE "${FFMPEG_INCLUDE_DIR}")
  foreach(module avformat avcodec swresample swscale avutil)
    find_library(FFMPEG_${module}_LIBRARY ${module} REQUIRED)
    target_link_libraries(FFmpeg::FFmpeg INTERFACE "${FFMPEG_${module}_LIBRARY}")
  endforeach()
endif()

set(CMAKE_CXX_VISIBILITY_PRESET hidden)
toolkit_add_headers(plugin_pch LIBRARIES toolkit::sdk
  HEADERS <filesystem> <fstream> <map> <set> <toolkit/sdk.hpp> <toolkit/sdk/geometry.hpp>)

add_subdirectory(common)

# Each folder <kind>/<name> builds the plugin <name>. The examples are projects of their own.
add_custom_target(toolkit_bundled_plugins)
file(GLOB manifests CONFIGURE_DEPENDS */*/manifest.yaml)
list(FILTER manifests EXCLUDE REGEX "/examples/[^/]*/[^/]*$")
if(NOT TOOLKIT_VIDEO)
  list(FILTER manifests EXCLUDE REGEX "/video_reader/[^/]*$")
endif()
foreach(manifest IN LISTS manifests)
  cmake_path(GET manifest PARENT_PATH folder)
  cmake_path(GET folder FILENAME name)
  add_subdirectory("${folder}")
  add_dependencies(toolkit_bundled_plugins ${name}_plugin)
  toolkit_unify(${name}_plugin)
  get_target_property(libraries ${name}_plugin LINK_LIBRARIES)
  if(NOT plugin_vectorized IN_LIST libraries)  # Its flags are not those of the headers.
    toolkit_use_headers(plugin_pch ${name}_plugin)
  endif()
endforeach()
