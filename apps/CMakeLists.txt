find_package(Boost REQUIRED COMPONENTS program_options)

add_library(toolkit_app STATIC
  common/command.cpp common/console.cpp common/flags.cpp common/help.cpp common/ranks.cpp
  common/settings.cpp)
target_include_directories(toolkit_app PUBLIC .)
target_compile_definitions(toolkit_app PUBLIC TOOLKIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(toolkit_app PUBLIC toolkit::host Boost::program_options)
toolkit_unify(toolkit_app)
toolkit_use_headers(host_pch toolkit_app)

# All that a user needs, without the tests.
add_custom_target(toolkit_product)
add_dependencies(toolkit_product toolkit_bundled_plugins toolkit_embed)

foreach(command data eval export plugins predict train)
  add_executable(toolkit-${command} ${command}.cpp common/main.cpp)
  target_link_libraries(toolkit-${command} PRIVATE toolkit_app)
  toolkit_use_headers(host_pch toolkit-${command})
  add_dependencies(toolkit_product toolkit-${command})
endforeach()

# toolkit-plugins carries the templates of new projects within it.
set(folder "${PROJECT_SOURCE_DIR}/core/sdk/templates")
file(GLOB templates CONFIGURE_DEPENDS RELATIVE "${folder}" "${folder}/*/*")
foreach(template IN LISTS templates)
  toolkit_string_literal("${folder}/${template}" text)
  string(REPLACE "/" "\", \"" kind_and_name "${template}")
  string(APPEND entries "{\"${kind_and_name}\", ${text}},\n")
endforeach()
file(CONFIGURE OUTPUT generated/templates.hpp @ONLY CONTENT "#pragma once
inline constexpr const char* kTemplates[][3]{@entries@};\n")
target_sources(toolkit-plugins PRIVATE plugins/reports.cpp plugins/scaffold.cpp)
target_include_directories(toolkit-plugins PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
