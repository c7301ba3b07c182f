cmake_minimum_required(VERSION 3.25)
project(toolkit VERSION 0.1.0 LANGUAGES C CXX)

option(TOOLKIT_TESTS "Build the tests" OFF)
option(TOOLKIT_VIDEO "Read and write videos, with FFmpeg" ON)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(TOOLKIT_PLUGIN_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/toolkit/plugins")

add_compile_options(-Wall -Wextra -Werror)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # ccache can cache a file that uses a precompiled header only with this.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fpch-preprocess>)
  # GCC takes a file of a unit for a header, in which a file-local type would be a mistake.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
  if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # GCC 12 reports an overlap inside std::string's own operator+ (GCC bug 105329).
    add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>)
  endif()
endif()

if(TOOLKIT_SANITIZED_HOST)
  add_compile_options(-fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
  # Clang warns of what libstdc++ 12's own stable_sort calls.
  add_compile_options(-Wno-deprecated-declarations)
  add_link_options(-fsanitize=address,undefined -shared-libsan)
endif()

include(packaging/cmake/LibTorch.cmake)
include(packaging/cmake/Unity.cmake)
include(core/sdk/cmake/ToolkitPlugin.cmake)

add_subdirectory(core)
add_subdirectory(plugins)
add_subdirectory(apps)
include(packaging/cmake/Install.cmake)

if(TOOLKIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(TOOLKIT_SANITIZED_HOST)
  add_subdirectory(tests/sanitized)
endif()
