// What toolkit-eval and toolkit-predict do, and what --cfg does for every command.
#pragma once

#include <string>
#include <vector>

#include "host/base/files.hpp"
#include "host/plugin/session.hpp"
#include "host/run/trained.hpp"

namespace toolkit {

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

/// The recipe keys that another program's YAML file stands for, by the importer that knows it.
Json import_config(Session& session, const fs::path& file);

}  // namespace toolkit
