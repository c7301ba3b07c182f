// What toolkit-eval and toolkit-predict do, and what --cfg does for every command.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "host/base/files.hpp"
#include "host/distributed/launch.hpp"
#include "host/plugin/session.hpp"
#include "host/run/trained.hpp"

namespace toolkit {

struct EvaluationRequest {
  NetworkSource source;
  std::string split{};     ///< May be empty.
  OutputRequest output{};  ///< Only for a single process.
  fs::path report{};       ///< Unless empty, this HTML file is written, and beside it a CSV file.
  fs::path table{};        ///< Unless empty, each sample's scores are written there as CSV.
  Launch launch{};         ///< This process's rank. It must not be one that spawns.
  /// Must end the process. Called, on another thread, if a rank has failed and this one is stuck.
  std::function<void(const Error&)> abandon{};
};

/// From the user's `parallel.nproc`.
Launch evaluation_launch(const Json& user, const Registry& registry);

/// Scores a split. Any rank but the first returns null.
Json evaluate(const Session& parent, EvaluationRequest request);

/// Scores predictions that any program wrote. `table` is as above.
Json score_files(Session& session, const Json& metric, const fs::path& truth,
                 const fs::path& predictions, const fs::path& table = {});

/// Predicts for files, and for the readable files below folders. Returns {"predicted": count,
/// "failed": [message]}: an input that cannot be read, or is too large for memory, does not stop
/// the others. Inputs may be addresses.
Json predict(Session& session, const NetworkSource& source, const std::vector<fs::path>& inputs,
             const OutputRequest& output);

/// Feeds .npy batches to the model as they are, in eval mode, and writes output k of x.npy as
/// x.k.npy. Returns the same as `predict`.
Json predict_raw(Session& session, const NetworkSource& source, const std::vector<fs::path>& inputs,
                 const OutputRequest& output);

/// The recipe keys that another program's YAML file stands for, by the importer that knows it.
Json import_config(Session& session, const fs::path& file);

}  // namespace toolkit
