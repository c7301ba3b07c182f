# These build projects of their own, against the installed tree that tests/packaging provides.
function(add_author_test name script)
  add_test(NAME Authors.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${script}"
    "${PROJECT_BINARY_DIR}/tests/installed tree" ${ARGN})
  set_tests_properties(Authors.${name} PROPERTIES FIXTURES_REQUIRED Installed)
endfunction()

foreach(kind codec dataset filter importer loss metric model planner reader transform writer)
  add_author_test(New.${kind} scaffold.sh ${kind})
endforeach()
file(GLOB examples CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/plugins/examples"
  "${PROJECT_SOURCE_DIR}/plugins/examples/*")
list(REMOVE_ITEM examples embedding)
foreach(example IN LISTS examples)
  add_author_test(Example.${example} example.sh ${example})
endforeach()
add_author_test(Example.embedding embedding.sh)
add_author_test(TheTutorialWorks tutorial.sh)
add_test(NAME Authors.TheBuildFolderServesAsAnSdk
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/pkg_config.sh" "${PROJECT_BINARY_DIR}")
add_author_test(PkgConfigBuildsAPlugin pkg_config.sh)

# So that they are linted, and held to the project's warnings.
file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/core/sdk/templates/*/*.cpp"
  "${PROJECT_SOURCE_DIR}/plugins/examples/*/*.c" "${PROJECT_SOURCE_DIR}/plugins/examples/*/*.cpp")
list(FILTER sources EXCLUDE REGEX "torch_module.cpp$")
add_library(authors_sources OBJECT ${sources})
target_link_libraries(authors_sources PRIVATE toolkit::sdk)
target_include_directories(authors_sources PRIVATE "${PROJECT_SOURCE_DIR}/core/embed/include")
