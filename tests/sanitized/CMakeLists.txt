# Only some of the host is compiled again. This library is loaded before the whole host, so that its
# functions take the place of those.
set(host "${PROJECT_SOURCE_DIR}/core/host")
file(GLOB sources "${host}/manifest/*.cpp" "${host}/plugin/*.cpp")
list(FILTER sources EXCLUDE REGEX libtorch_api)
foreach(name base/files base/json base/text base/yaml data/groups record/npy
    weights/checkpoint weights/pickle weights/pytorch weights/safetensors weights/zip)
  list(APPEND sources "${host}/${name}.cpp")
endforeach()

find_package(Boost REQUIRED COMPONENTS filesystem)
find_package(LibArchive REQUIRED)
find_package(yaml-cpp REQUIRED)
toolkit_unity(units SOURCES ${sources})
add_library(sanitized_host SHARED ${units})
target_link_libraries(sanitized_host
  PUBLIC toolkit_host_headers "${TOOLKIT_SANITIZED_HOST}" "${XXHASH_LIBRARY}"
  PRIVATE Boost::filesystem LibArchive::LibArchive yaml-cpp "${UTF8PROC_LIBRARY}")
# Clang 19 warns of the parentheses that a fold expression needs, when it has one operand.
target_compile_options(sanitized_host PRIVATE -Wno-parentheses-equality)
set_target_properties(sanitized_host PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/toolkit")
target_precompile_headers(sanitized_host PRIVATE
  <filesystem> <ATen/core/Tensor.h> <fmt/format.h> <nlohmann/json.hpp>)

add_executable(fuzz fuzz.cpp)
target_link_libraries(fuzz PRIVATE sanitized_host)
# Clang links the system's libstdc++ first, though LibTorch's newer one is what is loaded.
target_link_options(fuzz PRIVATE -fsanitize=fuzzer LINKER:--allow-shlib-undefined)
target_compile_definitions(fuzz PRIVATE TOOLKIT_PLUGIN_FOLDER="${TOOLKIT_PLUGIN_OUTPUT_DIRECTORY}")
set_target_properties(fuzz PROPERTIES ENABLE_EXPORTS ON)

toolkit_add_plugin(plain_c SOURCES ../fixtures/plain_c.c MANIFEST ../fixtures/plain_c.yaml)
toolkit_add_plugin(quirks SOURCES ../fixtures/quirks.cpp MANIFEST ../fixtures/quirks.yaml)

add_custom_target(sanitized DEPENDS fuzz)
foreach(plugin coco image_reader labelme mindspore plain_c quirks shards text_boxes voc yolo)
  add_dependencies(sanitized ${plugin}_plugin)
endforeach()
