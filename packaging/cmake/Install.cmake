# Install rules. The tree can be moved, and each component is the Debian package of the same name.

set(commands toolkit-data toolkit-eval toolkit-export toolkit-plugins toolkit-predict toolkit-train)

# build/ has the layout of a prefix, so binaries are linked with their final RUNPATH. The runtime's
# folder is on all of them, because conda's LibTorch needs the newer libstdc++ there to load first.
function(toolkit_set_runpath to_host)
  set_target_properties(${ARGN} PROPERTIES
    INSTALL_RPATH "$ORIGIN${to_host};$ORIGIN${to_host}/libtorch" BUILD_WITH_INSTALL_RPATH ON)
endfunction()
toolkit_set_runpath(/../lib/toolkit ${commands})
toolkit_set_runpath("" toolkit_host)
toolkit_set_runpath(/toolkit toolkit_embed)

function(toolkit_install_link target link)
  cmake_path(GET link PARENT_PATH folder)
  set(staged "${PROJECT_BINARY_DIR}/links/${link}")
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/links/${folder}")
  file(CREATE_LINK "${target}" "${staged}" SYMBOLIC)
  install(FILES "${staged}" DESTINATION "${folder}")
endfunction()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME toolkit-host)
install(TARGETS ${commands} DESTINATION bin)
install(TARGETS toolkit_host DESTINATION lib/toolkit)
install(DIRECTORY data/ DESTINATION share/toolkit)
install(FILES README.md LICENSE DESTINATION share/doc/toolkit)
install(DIRECTORY docs DESTINATION share/doc/toolkit)
install(FILES packaging/debian/copyright DESTINATION share/doc/toolkit-host)
# The manual's links expect the folders of the source tree.
toolkit_install_link(../../toolkit share/doc/toolkit/data)
install(FILES packaging/completion/toolkit.bash DESTINATION share/toolkit)

file(GLOB man_sources "${PROJECT_SOURCE_DIR}/packaging/man/*")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/man")
foreach(command IN LISTS commands)
  set(page "${PROJECT_BINARY_DIR}/man/${command}.1")
  add_custom_command(OUTPUT "${page}" VERBATIM DEPENDS ${command} ${man_sources}
    COMMAND "${PROJECT_SOURCE_DIR}/packaging/man/page.sh" "$<TARGET_FILE:${command}>" "${page}")
  list(APPEND pages "${page}")
  toolkit_install_link(../../toolkit/toolkit.bash share/bash-completion/completions/${command})
endforeach()
add_custom_target(toolkit_man_pages ALL DEPENDS ${pages})
add_dependencies(toolkit_product toolkit_man_pages)
install(FILES ${pages} DESTINATION share/man/man1)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME toolkit-libtorch)
install(CODE "set(LIBTORCH_ROOT [==[${LIBTORCH_ROOT}]==])")
install(SCRIPT packaging/cmake/InstallRuntime.cmake)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME toolkit-libtorch-dev)
foreach(folder ATen c10 caffe2 torch)
  install(DIRECTORY "${LIBTORCH_ROOT}/include/${folder}" DESTINATION include/toolkit/libtorch MESSAGE_NEVER)
endforeach()

install(TARGETS toolkit_embed LIBRARY DESTINATION lib COMPONENT libtoolkit1 NAMELINK_COMPONENT toolkit-sdk)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME toolkit-sdk)
install(DIRECTORY core/abi/include/ core/embed/include/ core/sdk/include/ DESTINATION include)
install(DIRECTORY "${PROJECT_BINARY_DIR}/lib/cmake" "${PROJECT_BINARY_DIR}/lib/pkgconfig" DESTINATION lib)
install(DIRECTORY plugins/examples DESTINATION share/doc/toolkit-sdk USE_SOURCE_PERMISSIONS
  PATTERN build EXCLUDE)
toolkit_install_link(../../toolkit-sdk/examples share/doc/toolkit/plugins/examples)

# A plugin that the list omits is still installed, but in no package, which a test reports.
set(families "${PROJECT_SOURCE_DIR}/packaging/plugin_packages.txt")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${families}")
get_target_property(plugins toolkit_bundled_plugins MANUALLY_ADDED_DEPENDENCIES)
foreach(target IN LISTS plugins)
  get_target_property(name ${target} OUTPUT_NAME)
  file(STRINGS "${families}" line REGEX "^[a-z]+.* ${name}( |$)")
  string(REGEX MATCH "[a-z]+" family "${line} unlisted")
  install(TARGETS ${target} DESTINATION lib/toolkit/plugins COMPONENT toolkit-plugins-${family})
endforeach()
