# Most of the time that a file takes to compile goes into the libraries' templates, which the files
# of a folder share. So a folder is compiled as one unit, and its file-local names must differ.
# Unlike CMake's own unity builds, these units name no absolute path, so checkouts share the caches
# of ccache and clang-tidy.

# toolkit_unity(<variable> [BATCH <most files in a unit>] [PREFIX <text>]
#               [TOGETHER <folder>+<folder>...] SOURCES <absolute path>...)
#
# Sets <variable> to the units, which are unity/<prefix><folder>.<number>.cpp in the binary folder.
# Folders that are named TOGETHER share one.
function(toolkit_unity variable)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "BATCH;PREFIX" "TOGETHER;SOURCES")
  set(place "${CMAKE_CURRENT_BINARY_DIR}/unity")
  set(names "")
  foreach(source IN LISTS arg_SOURCES)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    foreach(group IN LISTS arg_TOGETHER)
      if("+${group}+" MATCHES "[+]${name}[+]")
        string(REPLACE "+" "-" name "${group}")
        break()
      endif()
    endforeach()
    string(PREPEND name "${arg_PREFIX}")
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
  set(${variable} "${units}" PARENT_SCOPE)
endfunction()

# Makes the C++ sources that <target> has so far one unit for each folder.
function(toolkit_unify target)
  get_target_property(folder ${target} SOURCE_DIR)
  get_target_property(others ${target} SOURCES)
  set(sources ${others})
  list(FILTER sources INCLUDE REGEX "[.]cpp$")
  list(FILTER others EXCLUDE REGEX "[.]cpp$")
  list(TRANSFORM sources PREPEND "${folder}/")
  toolkit_unity(units PREFIX ${target}. SOURCES ${sources})
  set_property(TARGET ${target} PROPERTY SOURCES ${units} ${others})
  if(others)
    set_property(SOURCE ${others} TARGET_DIRECTORY ${target} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
  endif()
endfunction()

# toolkit_add_headers(<name> LIBRARIES <target>... HEADERS <header>...)
#
# Precompiles headers once, for every target that toolkit_use_headers names.
function(toolkit_add_headers name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LIBRARIES;HEADERS")
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT "${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp")
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  target_precompile_headers(${name} PRIVATE ${arg_HEADERS})
endfunction()

function(toolkit_use_headers name)
  foreach(target IN LISTS ARGN)
    target_precompile_headers(${target} REUSE_FROM ${name})
    # GCC refuses the headers otherwise, since a program is compiled with -fPIE.
    target_compile_options(${target} PRIVATE -fPIC)
  endforeach()
endfunction()
