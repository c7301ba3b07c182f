find_package(GTest REQUIRED)
include(GoogleTest)

set(fixture_folder "${CMAKE_CURRENT_BINARY_DIR}/plugins")
add_subdirectory(fixtures)

# The tests' own code takes longer to optimise than to run.
add_compile_options(-O0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_executable(warp_benchmark benchmarks/warp.cpp)
target_link_libraries(warp_benchmark PRIVATE toolkit::host)
add_executable(step_benchmark benchmarks/step.cpp)
target_link_libraries(step_benchmark PRIVATE toolkit_app)

add_library(abi_layout OBJECT core/abi/layout.c)
target_link_libraries(abi_layout PRIVATE toolkit::abi)
target_include_directories(abi_layout PRIVATE "${PROJECT_SOURCE_DIR}/core/embed/include")
target_compile_options(abi_layout PRIVATE -pedantic-errors)

add_test(NAME Architecture.DependenciesPointOneWay
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/architecture.sh" "${PROJECT_SOURCE_DIR}" "${PROJECT_BINARY_DIR}")

add_test(NAME Architecture.APlantedUpwardIncludeIsNoticed
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/planted_include.sh" "${PROJECT_SOURCE_DIR}" "${PROJECT_BINARY_DIR}")

add_test(NAME Launchers.TwoHostsTrainAndNoticeACutLink
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/end_to_end/two_hosts.sh" "${PROJECT_BINARY_DIR}")
set_tests_properties(Launchers.TwoHostsTrainAndNoticeACutLink PROPERTIES SKIP_RETURN_CODE 77)

add_test(NAME Launchers.RankZeroListensOnlyWhereItsNameLeads
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/end_to_end/host_names.sh" "${PROJECT_BINARY_DIR}")
set_tests_properties(Launchers.RankZeroListensOnlyWhereItsNameLeads PROPERTIES SKIP_RETURN_CODE 77)

add_test(NAME Faults.AFullDiskLeavesACheckpointThatResumes
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/end_to_end/full_disk.sh" "${PROJECT_BINARY_DIR}")
set_tests_properties(Faults.AFullDiskLeavesACheckpointThatResumes PROPERTIES SKIP_RETURN_CODE 77)

# These need the preset "sanitized" built too.
function(add_sanitized_test name script)
  add_test(NAME Sanitized.${name}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/sanitized/${script}" "${PROJECT_BINARY_DIR}" ${ARGN})
  set_tests_properties(Sanitized.${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()
add_sanitized_test(Loader run.sh end_to_end_tests "Plugins.*")
add_sanitized_test(Abi run.sh unit_tests "Sdk.*:Manifests.*:Stages.*:Feeding.*")
add_sanitized_test(Weights run.sh unit_tests "Weights.*:Pickles.*:PyTorchFiles.*:MindSporeFiles.*:Npy.*:Properties.*-*AShell*")
add_sanitized_test(Labels run.sh unit_tests "Coco.*:CocoSegm.*:OutlineLabels.*:Voc.*:Yolo.*:LabelFiles.*:TextBoxes.*:Datasets.*:User*:Groups.*:Yaml.*:Text.*")
foreach(target ckpt jpeg labels manifest npy pickle safetensors shards)
  add_sanitized_test(Seeds.${target} fuzz.sh ${target} -runs=0)
endforeach()

# So that it is linted.
add_library(fuzz_targets OBJECT sanitized/fuzz.cpp)
target_link_libraries(fuzz_targets PRIVATE toolkit_host_headers)
target_compile_definitions(fuzz_targets PRIVATE TOOLKIT_PLUGIN_FOLDER="")

add_library(test_support STATIC support/scratch.cpp support/volume_files.cpp)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC toolkit::host GTest::gmock GTest::gtest_main)
target_compile_definitions(test_support PUBLIC
  TOOLKIT_COMMAND_FOLDER="${PROJECT_BINARY_DIR}/bin"
  TOOLKIT_FIXTURE_FOLDER="${fixture_folder}"
  TOOLKIT_PLUGIN_FOLDER="${TOOLKIT_PLUGIN_OUTPUT_DIRECTORY}"
  TOOLKIT_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

toolkit_add_headers(test_pch LIBRARIES toolkit_host_headers GTest::gmock
  HEADERS <filesystem> <ATen/core/Tensor.h> <fmt/format.h> <gmock/gmock.h> <nlohmann/json.hpp>)

# These load plugins into their own process.
file(GLOB sources CONFIGURE_DEPENDS core/*/*_test.cpp plugins/*_test.cpp)
toolkit_unity(units BATCH 12 SOURCES ${sources})
add_executable(unit_tests ${units} support/golden.cpp support/host_test.cpp
  "${PROJECT_SOURCE_DIR}/plugins/codecs/ssd_anchors/anchors.cpp"
  "${PROJECT_SOURCE_DIR}/plugins/common/boxes/assignment.cpp")
target_include_directories(unit_tests PRIVATE "${PROJECT_SOURCE_DIR}/plugins")
find_package(hwy REQUIRED)
find_package(JPEG REQUIRED)
target_link_libraries(unit_tests PRIVATE GDCM::GDCM JPEG::JPEG hwy::hwy test_support toolkit::sdk)
gtest_discover_tests(unit_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 120)

# These run the commands.
file(GLOB sources CONFIGURE_DEPENDS end_to_end/*_test.cpp)
toolkit_unity(units BATCH 12 SOURCES ${sources})
add_executable(end_to_end_tests ${units} support/command_test.cpp)
target_link_libraries(end_to_end_tests PRIVATE test_support toolkit::toolkit)
set_source_files_properties(support/command_test.cpp PROPERTIES
  COMPILE_DEFINITIONS TOOLKIT_LIBTORCH_FOLDER="${LIBTORCH_ROOT}")
set(several_ranks "Launchers.*:Pipelines.*:Replicas.*")
gtest_discover_tests(end_to_end_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 120
  TEST_FILTER "${several_ranks}" PROPERTIES PROCESSORS 2)
gtest_discover_tests(end_to_end_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 120
  TEST_FILTER "-${several_ranks}" NO_PRETTY_VALUES)

toolkit_use_headers(test_pch test_support unit_tests end_to_end_tests)

# These hold exported files against ONNX Runtime, OpenVINO and OpenCV, and shards against webdataset.
foreach(suite command_test.Command hub_test.HubFolders models_test.Models
    operations_test.Operations predictions_test.Predictions predictions_test.RealPhotos
    precision_test.Precisions resizing_test.Resizing shards_test.WebDataset)
  string(REGEX REPLACE ".*[.]" "Export." name ${suite})
  add_test(NAME ${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/export/python.sh" -m unittest ${suite}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}/export")
  set_tests_properties(${name} PROPERTIES COST 60
    ENVIRONMENT "TOOLKIT_BUILD=${PROJECT_BINARY_DIR}" SKIP_REGULAR_EXPRESSION "OK [(]skipped")
endforeach()

add_subdirectory(authors)
add_subdirectory(frozen)
add_subdirectory(manual)
add_subdirectory(packaging)
