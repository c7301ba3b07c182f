// What toolkit-eval and toolkit-predict do.
#pragma once

#include <string>
#include <vector>

#include "host/base/files.hpp"
#include "host/plugin/session.hpp"
#include "host/recipe/recipe.hpp"

namespace toolkit {

/// A trained network: a checkpoint, or a plugin with a file of weights or with those that it
/// carries.
struct NetworkSource {
  fs::path checkpoint;
  std::string plugin;
  Json user;  ///< The user's changes to the recipe. With `plugin`, they may name the weights.
  bool averaged = false;  ///< Take the moving average of the weights, which a checkpoint may hold.
};

struct OutputRequest {
  fs::path folder;  ///< If empty, nothing is written.
  bool overlay = false;
  std::string address{};  ///< If set, the folder is new, and the caller uploads it there.
};

/// Scores a split. If none is named, that is the one the network was validated on; for other data,
/// the first of "val" and "test" that exists, or the only one. Warns if it was trained on.
/// Unless `report` is empty, writes that HTML file, and beside it a CSV file of the samples.
Json evaluate(Session& session, const NetworkSource& source, const std::string& split,
              const OutputRequest& output, const fs::path& report = {});

/// Scores predictions that any program wrote.
Json score_files(Session& session, const Json& metric, const fs::path& truth,
                 const fs::path& predictions);

/// Predicts for files, and for the readable files below folders. Returns {"predicted": count,
/// "failed": [message]}: an input that cannot be read, or is too large for memory, does not stop
/// the others. Inputs may be addresses.
Json predict(Session& session, const NetworkSource& source, const std::vector<fs::path>& inputs,
             const OutputRequest& output);

/// Feeds .npy batches to the model as they are, in eval mode, and writes output k of x.npy as
/// x.k.npy. Returns the same as `predict`.
Json predict_raw(Session& session, const NetworkSource& source, const std::vector<fs::path>& inputs,
                 const OutputRequest& output);

/// The plugin that a checkpoint, or a run's folder, was trained with.
std::string plugin_of_checkpoint(Session& session, const fs::path& checkpoint);

/// The parameters of a plugin's model at its defaults, or null if it has no model.
Json count_parameters(Session& session, const std::string& plugin);

}  // namespace toolkit
