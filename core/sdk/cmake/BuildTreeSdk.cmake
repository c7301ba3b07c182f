# Lays the build folder out as an installation is, so that other projects can be built against
# either. What is written to lib/cmake and lib/pkgconfig is installed as it is.

set(package "${PROJECT_BINARY_DIR}/lib/cmake/toolkit")
configure_file("${CMAKE_CURRENT_LIST_DIR}/toolkit-config.cmake.in" "${package}/toolkit-config.cmake" @ONLY)
foreach(file ToolkitPlugin.cmake ToolkitPackage.cmake plugin.map)
  configure_file("${CMAKE_CURRENT_LIST_DIR}/${file}" "${package}/${file}" COPYONLY)
endforeach()
include(CMakePackageConfigHelpers)
write_basic_package_version_file("${package}/toolkit-config-version.cmake" COMPATIBILITY AnyNewerVersion)
foreach(name toolkit toolkit-sdk)
  configure_file("${CMAKE_CURRENT_LIST_DIR}/${name}.pc.in" "${PROJECT_BINARY_DIR}/lib/pkgconfig/${name}.pc" @ONLY)
endforeach()

set(headers "${PROJECT_BINARY_DIR}/include/toolkit")
file(MAKE_DIRECTORY "${headers}" "${PROJECT_BINARY_DIR}/lib/toolkit")
file(GLOB entries CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/core/*/include/toolkit/*")
foreach(entry IN LISTS entries)
  cmake_path(GET entry FILENAME name)
  file(CREATE_LINK "${entry}" "${headers}/${name}" SYMBOLIC)
endforeach()
file(CREATE_LINK "${private_include}" "${headers}/libtorch" SYMBOLIC)
file(CREATE_LINK "${LIBTORCH_ROOT}/lib" "${PROJECT_BINARY_DIR}/lib/toolkit/libtorch" SYMBOLIC)
