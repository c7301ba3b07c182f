find_package(Boost REQUIRED COMPONENTS filesystem)
find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(LibArchive REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)

toolkit_string_literal("${CMAKE_CURRENT_SOURCE_DIR}/config/recipe_schema.yaml" schema)
file(CONFIGURE OUTPUT generated/recipe_schema.hpp @ONLY
  CONTENT "#pragma once\ninline constexpr const char* kRecipeSchema = @schema@;\n")
toolkit_string_literal("${CMAKE_CURRENT_SOURCE_DIR}/config/migrations.yaml" table)
file(CONFIGURE OUTPUT generated/migrations.hpp @ONLY
  CONTENT "#pragma once\ninline constexpr const char* kMigrations = @table@;\n")

# Reports carry their style and their scripts within them.
find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)
toolkit_string_literal("${CHART_JS}" library)
toolkit_string_literal("${CMAKE_CURRENT_SOURCE_DIR}/report/page.css" style)
toolkit_string_literal("${CMAKE_CURRENT_SOURCE_DIR}/report/page.js" script)
file(CONFIGURE OUTPUT generated/page_files.hpp @ONLY CONTENT "#pragma once
inline constexpr const char* kChartLibrary = @library@;
inline constexpr const char* kPageStyle = @style@;
inline constexpr const char* kPageScript = @script@;\n")

add_library(toolkit_host_headers INTERFACE)
target_include_directories(toolkit_host_headers INTERFACE "${PROJECT_SOURCE_DIR}/core")
target_link_libraries(toolkit_host_headers INTERFACE
  toolkit::abi toolkit::libtorch fmt::fmt nlohmann_json::nlohmann_json Threads::Threads)

# LibTorch's headers take seconds a file, so the files that need them share a precompiled header.
# The others stay free of them.
add_library(toolkit_host_plain OBJECT
  base/error.cpp
  base/files.cpp
  base/parse_json.cpp
  base/printable.cpp
  base/process.cpp
  base/text.cpp
  base/threads.cpp
  base/unicode.cpp
  bridge/context_api.cpp
  bridge/node_api.cpp
  components/instance.cpp
  config/alias.cpp
  config/migration.cpp
  config/option.cpp
  config/phases.cpp
  config/places.cpp
  config/recipe.cpp
  config/yaml.cpp
  conformance/isolation.cpp
  data/groups.cpp
  data/name_ties.cpp
  distributed/launch.cpp
  distributed/launchers.cpp
  distributed/sockets.cpp
  export/probes.cpp
  infer/filters.cpp
  infer/inputs.cpp
  infer/training_crop.cpp
  kernels/direct.cpp
  kernels/filter.cpp
  kernels/geometry.cpp
  kernels/patches.cpp
  kernels/simd/simd.cpp
  kernels/tiling.cpp
  kernels/winograd.cpp
  loader/claims.cpp
  loader/elf.cpp
  loader/library.cpp
  loader/manifest.cpp
  loader/registry.cpp
  pack/fingerprint.cpp
  pack/index.cpp
  pack/shard_writer.cpp
  pipeline/plan.cpp
  report/history.cpp
  report/log_file.cpp
  report/meters.cpp
  report/page.cpp
  report/report.cpp
  report/scores.cpp
  report/tensorboard.cpp
  report/trace.cpp
  report/train_log.cpp
  results/result_folder.cpp
  results/result_list.cpp
  results/workspace.cpp
  storage/address.cpp
  storage/lease.cpp
  storage/mirror.cpp
  storage/rclone.cpp
  storage/rclone_call.cpp
  storage/staging.cpp
  train/remote_run.cpp
  train/run_folder.cpp
  train/schedule.cpp
  train/uploader.cpp
  weights/hub.cpp
  weights/hub_download.cpp
  weights/pickle.cpp
  weights/zip.cpp)
target_include_directories(toolkit_host_plain PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_link_libraries(toolkit_host_plain PRIVATE
  toolkit_host_headers Boost::filesystem CURL::libcurl hwy::hwy LibArchive::LibArchive
  OpenSSL::Crypto yaml-cpp ${CMAKE_DL_LIBS})
target_precompile_headers(toolkit_host_plain PRIVATE <filesystem> <fmt/format.h> <nlohmann/json.hpp>)

add_library(toolkit_host SHARED
  bridge/host_table.cpp
  bridge/libtorch_api.cpp
  bridge/operation_api.cpp
  bridge/own_operation_api.cpp
  bridge/record_api.cpp
  bridge/state_api.cpp
  bridge/tensor_api.cpp
  components/dataset_lists.cpp
  components/kinds.cpp
  components/session.cpp
  config/import.cpp
  conformance/behaviour.cpp
  conformance/conformance.cpp
  conformance/doctor.cpp
  conformance/gradients.cpp
  conformance/placement.cpp
  conformance/scene.cpp
  conformance/subject.cpp
  data/collate.cpp
  data/digest.cpp
  data/file_ties.cpp
  data/inspect.cpp
  data/npy.cpp
  data/negatives.cpp
  data/open.cpp
  data/pixel_range.cpp
  data/pixel_survey.cpp
  data/pixels.cpp
  data/sample_groups.cpp
  data/splits.cpp
  data/stored_plan.cpp
  data/survey.cpp
  data/transforms.cpp
  distributed/buckets.cpp
  distributed/group.cpp
  distributed/lifeline.cpp
  distributed/nccl.cpp
  distributed/rendezvous.cpp
  distributed/world.cpp
  export/convert_arithmetic.cpp
  export/convert_layers.cpp
  export/convert_layout.cpp
  export/convert_reductions.cpp
  export/convert_sampling.cpp
  export/export.cpp
  export/onnx_graph.cpp
  export/pixel_graph.cpp
  export/prediction_path.cpp
  export/site.cpp
  export/sizes.cpp
  export/translation.cpp
  graph/fused.cpp
  graph/plan.cpp
  graph/predictor.cpp
  graph/recorder.cpp
  graph/recording.cpp
  graph/shapes.cpp
  infer/detections.cpp
  infer/evaluate.cpp
  infer/evaluation.cpp
  infer/inference.cpp
  infer/map_back.cpp
  infer/map_classes.cpp
  infer/outputs.cpp
  infer/predict.cpp
  infer/raw.cpp
  infer/results.cpp
  infer/review.cpp
  infer/sources.cpp
  infer/trained.cpp
  infer/windows.cpp
  kernels/convolution.cpp
  kernels/layout.cpp
  kernels/normalization.cpp
  kernels/rmsprop.cpp
  kernels/work.cpp
  model/device.cpp
  model/network.cpp
  model/stages.cpp
  model/state.cpp
  ops/arguments.cpp
  ops/autocast.cpp
  ops/batch_statistics.cpp
  ops/deferred.cpp
  ops/fusable.cpp
  ops/kernels.cpp
  ops/suppress.cpp
  pack/identity.cpp
  pack/pack.cpp
  pack/samples.cpp
  pipeline/layout.cpp
  pipeline/pipeline.cpp
  results/guard.cpp
  train/average.cpp
  train/best.cpp
  train/fallback.cpp
  train/feed.cpp
  train/learner.cpp
  train/objective.cpp
  train/optimizer.cpp
  train/precision.cpp
  train/profiler.cpp
  train/rescale.cpp
  train/resume.cpp
  train/run_writer.cpp
  train/stepper.cpp
  train/train.cpp
  train/trainer.cpp
  weights/as_trained.cpp
  weights/checkpoint.cpp
  weights/class_rows.cpp
  weights/first.cpp
  weights/foreign.cpp
  weights/input_channels.cpp
  weights/load.cpp
  weights/pytorch.cpp
  weights/safetensors.cpp)
add_library(toolkit::host ALIAS toolkit_host)
target_link_libraries(toolkit_host
  PUBLIC toolkit_host_headers
  PRIVATE toolkit::nccl toolkit_host_plain "${UTF8PROC_LIBRARY}" "${XXHASH_LIBRARY}")
set_target_properties(toolkit_host PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/toolkit")
target_link_options(toolkit_host PRIVATE "LINKER:-z,defs")
target_precompile_headers(toolkit_host PRIVATE
  <filesystem> <ATen/core/Tensor.h> <fmt/format.h> <nlohmann/json.hpp>)

# c10d's headers include those of LibTorch's C++ front end, which nothing else may come to need.
file(GLOB distributed_sources bridge/libtorch_api.cpp distributed/*.cpp)
set_source_files_properties(${distributed_sources} PROPERTIES
  COMPILE_OPTIONS "-isystem;${LIBTORCH_ROOT}/include/torch/csrc/api/include")
