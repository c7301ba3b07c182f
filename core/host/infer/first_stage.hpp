#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "host/base/files.hpp"
#include "host/data/splits.hpp"
#include "host/infer/inference.hpp"
#include "host/infer/low_precision.hpp"

namespace toolkit {

/// The objects that a second-stage network looks into. The filter `detector.filter` picks them from
/// a detector's prediction, or reads them from a file. docs/plugins.md has its contract.
class FirstStage {
 public:
  /// From `detector.source`, as `with_detector` leaves it; null without one. `description` is the
  /// second stage's.
  static std::unique_ptr<FirstStage> for_inputs(Session& session, const Recipe& recipe,
                                                const Json& description,
                                                const CalibrationRequest& calibration = {});

  /// For a subset, from `detector.source` or, for the validation split, `data.boxes`; null without
  /// either. A detector is run now, and writes `data.boxes` if that is missing. Throws if the file
  /// is of other images.
  static std::unique_ptr<FirstStage> for_subset(Session& session, const Recipe& recipe,
                                                const Dataset& dataset, const Subset& subset,
                                                bool is_validation,
                                                const CalibrationRequest& calibration = {});

  /// After `for_subset`, the samples to score with these objects: the subset's whole images.
  const Subset& images() const { return images_; }
  /// The source with these objects in place of its own. Thread-safe.
  Record attach(Record source) const;
  /// Throws if a file had no objects for any source so far.
  void require_matched() const;

  enum class Purpose : uint8_t { kScoring, kPredicting };
  FirstStage(Session& session, const Recipe& recipe, Json description, const fs::path& source,
             Purpose purpose, const CalibrationRequest& calibration);

 private:
  struct Detector {
    Detector(Session& owner, const Recipe& settings, const Json& description)
        : session(owner), recipe(settings), network(owner, settings, description) {}

    Session& session;
    Recipe recipe;
    Network network;
    std::unique_ptr<FrozenGraph> frozen;
  };

  Record find(const Record& source) const;

  fs::path source_;
  Subset images_;
  std::optional<Detector> detector_;
  std::optional<Filter> filter_;
  std::map<std::string, Record> found_;  ///< For a subset, by the samples' names.
  mutable std::atomic<bool> matched_ = false;
};

}  // namespace toolkit
