# What docs/promises.md promises. What a release stored is never edited or made again.
file(GLOB plugin_sources CONFIGURE_DEPENDS abi_1_0/plugin/*.c)
set(frozen_plugins "${CMAKE_CURRENT_BINARY_DIR}/plugins")

add_library(frozen_headers INTERFACE)
target_include_directories(frozen_headers INTERFACE abi_1_0/include)
target_compile_options(frozen_headers INTERFACE -pedantic-errors)

# Not toolkit_add_plugin, which would bring today's headers.
toolkit_string_literal("${CMAKE_CURRENT_SOURCE_DIR}/abi_1_0/plugin/manifest.yaml" literal)
file(CONFIGURE OUTPUT manifest.c @ONLY CONTENT "#include \"toolkit/abi.h\"\nTK_MANIFEST(@literal@);\n")
add_library(frozen_plugin MODULE ${plugin_sources} "${CMAKE_CURRENT_BINARY_DIR}/manifest.c")
target_link_libraries(frozen_plugin PRIVATE frozen_headers)
target_link_options(frozen_plugin PRIVATE "LINKER:-z,defs")
set_target_properties(frozen_plugin PROPERTIES
  PREFIX "" OUTPUT_NAME frozen LIBRARY_OUTPUT_DIRECTORY "${frozen_plugins}" C_VISIBILITY_PRESET hidden)

# These only have to compile: the old sources with today's headers, and the pins with the old.
add_library(frozen_sources OBJECT ${plugin_sources})
target_link_libraries(frozen_sources PRIVATE toolkit::abi)
add_library(frozen_sdk OBJECT sdk_1_0/plugin.cpp sdk_1_0/program.cpp)
target_link_libraries(frozen_sdk PRIVATE toolkit::toolkit)
add_library(frozen_layout OBJECT ../core/abi/layout.c)
target_link_libraries(frozen_layout PRIVATE frozen_headers)

add_executable(frozen_embed abi_1_0/embed.c)
target_link_libraries(frozen_embed PRIVATE frozen_headers toolkit_embed)

add_executable(list_tensors interface/list_tensors.cpp)
target_link_libraries(list_tensors PRIVATE toolkit::host)

function(add_frozen_test name script)
  add_test(NAME Frozen.${name}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${script}" "${PROJECT_BINARY_DIR}/bin" "${frozen_plugins}" ${ARGN})
endfunction()
add_frozen_test(EveryFunctionOfAbi1_0Works abi_1_0/drive.sh)
add_frozen_test(EveryFunctionOfLibtoolkit1_0Works abi_1_0/embed.sh "$<TARGET_FILE:frozen_embed>")
add_frozen_test(TheHeadersOnlyGrowAndArePinned abi_1_0/headers.sh)
add_frozen_test(ACheckpointOfFormat1PredictsAndResumes format_1/checkpoint.sh)
add_frozen_test(RecipesKeepTheirValues format_1/recipes.sh)
add_frozen_test(CommandsKeepTheirFlags interface/flags.sh)
add_frozen_test(ComponentsKeepTheirOptions interface/components.sh)
add_frozen_test(ModelsKeepTheirTensors interface/models.sh "$<TARGET_FILE:list_tensors>")
