add_library(toolkit_embed SHARED embed.cpp input.cpp)
add_library(toolkit::toolkit ALIAS toolkit_embed)
target_include_directories(toolkit_embed PUBLIC include)
target_link_libraries(toolkit_embed PUBLIC toolkit::sdk PRIVATE toolkit::host)
target_link_options(toolkit_embed
  PRIVATE "LINKER:-z,defs" "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/embed.map"
  # As in toolkit-config.cmake.in, which says why.
  INTERFACE "LINKER:--allow-shlib-undefined,-rpath,${LIBTORCH_ROOT}/lib")
set_target_properties(toolkit_embed PROPERTIES
  OUTPUT_NAME toolkit
  SOVERSION 1
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/embed.map")
toolkit_unify(toolkit_embed)
toolkit_use_headers(host_pch toolkit_embed)
