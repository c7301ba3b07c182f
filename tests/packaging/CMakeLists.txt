# The fixture Installed is a tree that was installed in one place and then moved to this one.
set(tree "${PROJECT_BINARY_DIR}/tests/installed tree")

function(add_installed_test name function)
  add_test(NAME Installed.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/installed.sh"
    ${function} "${PROJECT_BINARY_DIR}" "${tree}")
  set_tests_properties(Installed.${name} PROPERTIES SKIP_RETURN_CODE 77 ${ARGN})
endfunction()

add_installed_test(InstallsAndMoves install_and_move FIXTURES_SETUP Installed)
add_installed_test(RunsOnItsOwnLibraries runs_on_its_own FIXTURES_REQUIRED Installed)
add_installed_test(MklServesOlderProcessors mkl_kernels FIXTURES_REQUIRED Installed)
add_installed_test(TheRuntimeHasItsLicences licenses FIXTURES_REQUIRED Installed)
add_installed_test(ManPagesHaveEveryFlag man_pages FIXTURES_REQUIRED Installed)
add_installed_test(CompletionKnowsFlagsAndPlugins completion FIXTURES_REQUIRED Installed)
add_installed_test(EachFamilysPackageIsWhole families FIXTURES_REQUIRED Installed)
add_installed_test(ABundleNeedsOnlyGlibcAndTheUsersLibTorch bundle)
