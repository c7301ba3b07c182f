// Each kind of component as a C++ class. An `entry` is a recipe's: "use" plus options. The headers
// in core/abi say what the functions mean, and which may run on several threads.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "host/plugin/instance.hpp"
#include "host/plugin/stages.hpp"
#include "host/plugin/state.hpp"
#include "host/record/record.hpp"

namespace toolkit {

class Reader : public Instance {
 public:
  Reader(Session& session, const Json& entry);
  /// With `defers`, an image that can be read in part is given as a deferred one.
  std::vector<Record> read(const tk_source& source, bool defers = false) const;
  /// Keeps none of the records. What `take` throws comes through as it is.
  void read_each(const tk_source& source, const std::function<void(const Record&)>& take) const;

 private:
  /// Undefined if the source cannot be read in part.
  at::Tensor defer(const tk_source& source) const;

  const tk_reader table_;
  const std::optional<tk_regions> regions_;
};

/// A dataset's code alone, for asking it about a path.
class DatasetFormat : public Instance {
 public:
  DatasetFormat(Session& session, const std::string& name);
  bool recognizes(const std::string& path) const;

 protected:
  const tk_dataset table_;
};

class Dataset : public DatasetFormat {
 public:
  /// `known` is what is settled before the dataset is read, such as a checkpoint's classes.
  Dataset(Session& session, const Json& entry, const std::string& path, Json known);

  /// Without what it says of single samples, which is for `listed` and `folds`.
  const Json& description() const { return description_; }
  /// Adds what the host has found out. With a "pixel_type", `get` fits images to the description.
  void describe(const Json& found) { description_.update(found); }
  Strings splits() const { return names_of(description_["splits"]); }
  int64_t size(const std::string& split) const;
  std::string name(const std::string& split, int64_t index) const;
  /// With `defers`, its image may be a deferred one, which is only for transforms.
  Record get(const std::string& split, int64_t index, bool defers = false) const;

  /// The sample's item in a list of its split, such as "groups", if there is that list.
  std::optional<std::string> listed(const std::string& key, const std::string& split,
                                    int64_t index) const;

  /// The dataset's own, as [{"train": [NAME, ...], "val": [NAME, ...]}, ...]; or null.
  const Json& folds() const { return folds_; }
  /// From then on, the splits "train" and "val" are that fold's. At most once.
  void take_fold(size_t index);
  bool has_taken_fold() const { return !fold_.empty(); }

 private:
  /// Where the plugin has a sample.
  struct Place {
    std::string split;
    int64_t index;
  };

  void take_lists();
  Place place_of(const std::string& split, int64_t index) const;

  Json description_;
  bool keeps_object_masks_;
  Json lists_;
  Json folds_;
  std::map<std::string, std::vector<Place>> fold_;
};

class Transform : public Instance {
 public:
  Transform(Session& session, const Json& entry, Json description);
  /// Without `others`, any sample that it draws is this one.
  std::vector<Record> apply(const Record& sample, const StepContext& step_context,
                            const DrawSample& others = {}) const;

 private:
  const tk_transform table_;
};

class Codec : public Instance {
 public:
  Codec(Session& session, const Json& entry, Json description);
  Record encode(Record sample, const StepContext& step_context) const;
  Record decode(const Record& sample, const Record& outputs) const;
  Record refine(Record prediction) const;

 private:
  const tk_codec table_;
};

class Model : public Instance {
 public:
  /// The state is declared, but not yet initialised.
  Model(Session& session, const Json& entry, Json description, int64_t seed = 0);

  /// With what the model added.
  const Json& description() const { return description_; }
  ModelState& state() { return state_; }
  const ModelState& state() const { return state_; }
  /// A training batch on the CPU, with the fields that the model adds to it. Thread-safe.
  Record prepare(Record batch, const StepContext& step_context) const;
  Record forward(const Record& batch, const StepContext& step_context) const;

  /// Empty if the model has none.
  const std::vector<Stage>& stages() const { return stages_; }
  Record run_stage(size_t index, const Record& inputs, const StepContext& step_context) const;

 private:
  Call forward_call(const StepContext& step_context) const;

  const tk_model table_;
  const tk_stages stage_table_;  ///< All null without stages.
  const std::optional<tk_prepare> prepare_table_;
  std::vector<Stage> stages_;
  Json description_;
  ModelState state_;
};

class Loss : public Instance {
 public:
  Loss(Session& session, const Json& entry, Json description);
  Record sum(const Record& outputs, const Record& batch, const StepContext& step_context) const;
  Record measure(const Record& outputs, const Record& batch) const;
  Record count(const Record& batch, const StepContext& step_context) const;
  /// Whether `count` looks at the batch.
  bool has_counts() const { return table_.count != nullptr; }

 private:
  const tk_loss table_;
};

class Filter : public Instance {
 public:
  Filter(Session& session, const Json& entry, Json description);
  /// Callers on several threads take turns.
  Record apply(const Record& source, Record prediction) const;

 private:
  const tk_filter table_;
  mutable std::mutex mutex_;
};

class Metric : public Instance {
 public:
  Metric(Session& session, const Json& entry, Json description);
  Record tally(const Record& truth, const Record& prediction) const;
  Json summarize(const std::vector<Record>& tallies) const;
  Json score_files(const std::string& truth, const std::string& predictions) const;
  /// These two serve for any metric, whether it has the extension or not.
  Json score_sample(const Record& tally) const;
  Json review(const std::vector<Record>& tallies) const;

 private:
  const tk_metric table_;
};

class Writer : public Instance {
 public:
  Writer(Session& session, const Json& entry, Json description, const std::string& folder);
  void write(const Record& source, const Record& prediction);
  void finish();

 private:
  const tk_writer table_;
};

class Importer : public Instance {
 public:
  Importer(Session& session, const std::string& name);
  Json convert(const Json& document) const;

 private:
  const tk_importer table_;
};

class Planner : public Instance {
 public:
  Planner(Session& session, const std::string& name);
  Json plan(const Json& situation, const std::vector<Record>& samples) const;

 private:
  const tk_planner table_;
};

}  // namespace toolkit
