# Runs at install time: copies what runtime.sh lists of LIBTORCH_ROOT.

set(lister "${CMAKE_CURRENT_LIST_DIR}/../runtime.sh")

execute_process(COMMAND "${lister}" libraries "${LIBTORCH_ROOT}"
  OUTPUT_VARIABLE libraries COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" libraries "${libraries}")
file(INSTALL ${libraries} DESTINATION "${CMAKE_INSTALL_PREFIX}/lib/toolkit/libtorch" FOLLOW_SYMLINK_CHAIN)

execute_process(COMMAND "${lister}" licenses "${LIBTORCH_ROOT}"
  OUTPUT_VARIABLE licenses ERROR_VARIABLE problem RESULT_VARIABLE failed)
if(failed)
  message(WARNING "This tree must not be passed on: ${problem}")
endif()
string(REGEX MATCHALL "[^\n]+" licenses "${licenses}")
foreach(line IN LISTS licenses)
  string(REGEX MATCH "^([^\t]+)\t(.+)$" line "${line}")
  file(INSTALL "${CMAKE_MATCH_2}"
    DESTINATION "${CMAKE_INSTALL_PREFIX}/share/doc/toolkit-libtorch/licenses/${CMAKE_MATCH_1}")
endforeach()
