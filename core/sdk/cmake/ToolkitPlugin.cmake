# toolkit_add_plugin(<name> SOURCES <file>... [MANIFEST <file>] [LIBRARIES <target>...] [LIBTORCH])
#
# Builds <name>.so, as the target <name>_plugin, in TOOLKIT_PLUGIN_OUTPUT_DIRECTORY. The manifest
# is manifest.yaml unless another is named. LIBTORCH is for toolkit/libtorch.hpp: it links the
# host's LibTorch, and adds its version to the manifest.
function(toolkit_add_plugin name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "LIBTORCH" "MANIFEST" "SOURCES;LIBRARIES")
  if(NOT arg_MANIFEST)
    set(arg_MANIFEST manifest.yaml)
  endif()
  cmake_path(ABSOLUTE_PATH arg_MANIFEST)
  file(READ "${arg_MANIFEST}" manifest)
  toolkit_string_literal("${arg_MANIFEST}" literal)

  if(arg_LIBTORCH)
    if(NOT TARGET toolkit::libtorch)
      message(FATAL_ERROR "${name} needs the headers of the toolkit's LibTorch; install toolkit-libtorch-dev.")
    endif()
    list(APPEND arg_LIBRARIES toolkit::libtorch)
    string(APPEND manifest "\nlibtorch: \"${toolkit_LIBTORCH_VERSION}\"\n")
    string(APPEND literal " \"\\nlibtorch: '${toolkit_LIBTORCH_VERSION}'\\n\"")
  endif()

  set(manifest_source "${CMAKE_CURRENT_BINARY_DIR}/${name}_manifest.c")
  if(NOT CMAKE_C_COMPILER_LOADED)
    string(APPEND manifest_source pp)
  endif()
  file(CONFIGURE OUTPUT "${manifest_source}" @ONLY
    CONTENT "#include \"toolkit/abi/plugin.h\"\nTK_MANIFEST(@literal@);\n")

  set(target ${name}_plugin)
  set(version_script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/plugin.map")
  add_library(${target} MODULE ${arg_SOURCES} "${manifest_source}")
  target_link_libraries(${target} PRIVATE toolkit::sdk ${arg_LIBRARIES})
  target_link_options(${target} PRIVATE
    "LINKER:-z,defs" "LINKER:--as-needed" "LINKER:--version-script=${version_script}")
  set_target_properties(${target} PROPERTIES
    PREFIX ""
    OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY "${TOOLKIT_PLUGIN_OUTPUT_DIRECTORY}"
    LINK_DEPENDS "${version_script}"
    C_VISIBILITY_PRESET hidden
    CXX_VISIBILITY_PRESET hidden)
  set_property(TARGET ${target} PROPERTY TOOLKIT_MANIFEST "${manifest}")
endfunction()

# Sets <variable> to the contents of <file> as a C string literal, and follows changes to the file.
function(toolkit_string_literal file variable)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
  file(READ "${file}" hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  set(${variable} "\"${escaped}\"" PARENT_SCOPE)
endfunction()
