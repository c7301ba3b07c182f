find_package(Boost REQUIRED COMPONENTS filesystem)
find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(LibArchive REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

toolkit_string_literal("${CMAKE_CURRENT_SOURCE_DIR}/recipe/recipe_schema.yaml" schema)
file(CONFIGURE OUTPUT generated/recipe_schema.hpp @ONLY
  CONTENT "#pragma once\ninline constexpr const char* kRecipeSchema = @schema@;\n")
toolkit_string_literal("${CMAKE_CURRENT_SOURCE_DIR}/recipe/migrations.yaml" table)
file(CONFIGURE OUTPUT generated/migrations.hpp @ONLY
  CONTENT "#pragma once\ninline constexpr const char* kMigrations = @table@;\n")

# Reports carry their style and their scripts within them.
find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)
toolkit_string_literal("${CHART_JS}" library)
toolkit_string_literal("${CMAKE_CURRENT_SOURCE_DIR}/report/page.css" style)
toolkit_string_literal("${CMAKE_CURRENT_SOURCE_DIR}/report/page.js" script)
file(CONFIGURE OUTPUT generated/page_files.hpp @ONLY CONTENT "#pragma once
inline constexpr const char* kChartLibrary = @library@;
inline constexpr const char* kPageStyle = @style@;
inline constexpr const char* kPageScript = @script@;\n")

add_library(toolkit_host_headers INTERFACE)
target_include_directories(toolkit_host_headers INTERFACE "${PROJECT_SOURCE_DIR}/core")
target_link_libraries(toolkit_host_headers INTERFACE
  toolkit::abi toolkit::libtorch fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
list(FILTER sources EXCLUDE REGEX "/libtorch_api.cpp$")
toolkit_unity(units SOURCES ${sources} TOGETHER base+manifest+recipe+storage kernels+record ops+plugin
  weights+data+pack+network graph+pipeline+export results+report+run infer+train jobs+conformance)
add_library(toolkit_host SHARED ${units} plugin/libtorch_api.cpp kernels/simd/simd.cpp)
add_library(toolkit::host ALIAS toolkit_host)
target_include_directories(toolkit_host PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_link_libraries(toolkit_host
  PUBLIC toolkit_host_headers
  PRIVATE toolkit::cuda Boost::filesystem CURL::libcurl hwy::hwy LibArchive::LibArchive
    OpenSSL::Crypto yaml-cpp ${CMAKE_DL_LIBS} "${UTF8PROC_LIBRARY}" "${XXHASH_LIBRARY}")
set_target_properties(toolkit_host PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/toolkit")
target_link_options(toolkit_host PRIVATE "LINKER:-z,defs")
toolkit_add_headers(host_pch LIBRARIES toolkit_host_headers
  HEADERS <filesystem> <ATen/core/Tensor.h> <fmt/format.h> <nlohmann/json.hpp>)
toolkit_use_headers(host_pch toolkit_host)
set_source_files_properties(kernels/simd/simd.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

# c10d's headers include those of LibTorch's C++ front end, which nothing else may come to need.
set_property(SOURCE plugin/libtorch_api.cpp "${CMAKE_CURRENT_BINARY_DIR}/unity/distributed.0.cpp"
  APPEND PROPERTY COMPILE_OPTIONS "-isystem;${LIBTORCH_ROOT}/include/torch/csrc/api/include")
