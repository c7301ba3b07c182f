# Most of the time that a file takes to compile goes into the libraries' templates, which the files
# of a folder share. So a folder is compiled as one unit, and its file-local names must differ.
# Unlike CMake's own unity builds, these units name no absolute path, so checkouts share the caches
# of ccache and clang-tidy.

# toolkit_unity(<variable> [BATCH <most files in a unit>] SOURCES <absolute path>...)
#
# Sets <variable> to the units, which are unity/<folder>.<number>.cpp in the binary folder.
function(toolkit_unity variable)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "BATCH" "SOURCES")
  set(place "${CMAKE_CURRENT_BINARY_DIR}/unity")
  set(names "")
  foreach(source IN LISTS arg_SOURCES)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    set(number 0)
    if(arg_BATCH)
      list(LENGTH in_${name} before)
      list(APPEND in_${name} "${source}")
      math(EXPR number "${before} / ${arg_BATCH}")
    endif()
    file(RELATIVE_PATH path "${place}" "${source}")
    string(APPEND text_${name}.${number} "#include \"${path}\"\n")
    list(APPEND names ${name}.${number})
  endforeach()
  list(REMOVE_DUPLICATES names)

  set(units "")
  foreach(name IN LISTS names)
    file(CONFIGURE OUTPUT "${place}/${name}.cpp" CONTENT "${text_${name}}")
    list(APPEND units "${place}/${name}.cpp")
  endforeach()
  # GCC takes an included file for a header, in which a file-local type would be a mistake.
  set_property(SOURCE ${units} APPEND PROPERTY
    COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  set(${variable} "${units}" PARENT_SCOPE)
endfunction()
