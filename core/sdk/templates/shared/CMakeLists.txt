cmake_minimum_required(VERSION 3.25)
project(my_plugin LANGUAGES CXX)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
endif()

find_package(toolkit REQUIRED)
toolkit_add_plugin(my_plugin SOURCES my_plugin.cpp)

# The conformance suite, on the files named sample.* if there are any.
enable_testing()
file(GLOB samples sample.*)
list(FILTER samples EXCLUDE REGEX "[.]cpp$")
list(TRANSFORM samples PREPEND --data=)
add_test(NAME check COMMAND toolkit::plugins check $<TARGET_FILE:my_plugin_plugin> ${samples})
set_tests_properties(check PROPERTIES FAIL_REGULAR_EXPRESSION "running +skipped")

set(WEIGHTS "" CACHE FILEPATH "For a model: a checkpoint for the package to carry")
set(MAINTAINER "Not yet named <maintainer@example.org>" CACHE STRING "Who answers for the package")
toolkit_package_plugin(my_plugin MAINTAINER "${MAINTAINER}" WEIGHTS "${WEIGHTS}"
  DEPENDS toolkit-plugins-common)
