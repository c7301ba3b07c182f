add_library(toolkit_abi INTERFACE)
add_library(toolkit::abi ALIAS toolkit_abi)
target_include_directories(toolkit_abi INTERFACE abi/include)

add_library(toolkit_sdk INTERFACE)
add_library(toolkit::sdk ALIAS toolkit_sdk)
target_include_directories(toolkit_sdk INTERFACE sdk/include)
target_link_libraries(toolkit_sdk INTERFACE toolkit::abi)

add_subdirectory(host)
add_subdirectory(embed)
include(sdk/cmake/BuildTreeSdk.cmake)
