#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "host/base/files.hpp"
#include "host/data/splits.hpp"
#include "host/infer/inference.hpp"

namespace toolkit {

/// The boxes that a second-stage network looks into: from a detector, or from a JSON list of
/// {"image_id", "bbox": [x, y, width, height], "score"}, in which a "file_name" outranks the id.
class Detections {
 public:
  /// From the recipe's `detector.source`; null without one. `description` is the second stage's.
  static std::unique_ptr<Detections> for_inputs(Session& session, const Recipe& recipe,
                                                const Json& description);

  /// For a subset, from `detector.source` or, for the validation split, `data.boxes`; null without
  /// either. A detector is run now, and writes `data.boxes` if that is missing. Throws if the boxes
  /// are of other images.
  static std::unique_ptr<Detections> for_subset(Session& session, const Recipe& recipe,
                                                const Dataset& dataset, const Subset& subset,
                                                bool is_validation);

  /// The source with these "boxes" and "scores" in place of its own objects. Thread-safe.
  Record attach(Record source) const;
  /// Throws if a file of boxes had none for any source so far.
  void require_matched() const;

  Detections(Session& session, const Recipe& recipe, const Json& description,
             const fs::path& source, double threshold);

 private:
  /// x0, y0, x1, y1 and the score of each.
  using Rows = std::vector<float>;

  struct Detector {
    Detector(Session& owner, const Recipe& settings, const Json& description)
        : session(owner), recipe(settings), network(owner, settings, description) {}

    Session& session;
    Recipe recipe;
    Network network;
    FrozenGraph frozen{network};
  };

  void read_file(const fs::path& file, const std::string& wanted);
  void load_detector(Session& session, const Recipe& recipe, const std::string& wanted);
  Rows find(const Record& source) const;
  /// Returns the images of the file that none of the samples is.
  Strings assign_to(const std::vector<Record>& samples);
  void save(const fs::path& file, const std::vector<Record>& samples) const;

  double threshold_;
  std::map<std::string, Rows> listed_;  ///< By image id, which may be a file's name or stem.
  std::map<std::string, Rows> named_;   ///< By "file_name", until those are assigned to samples.
  std::optional<Detector> detector_;
  int64_t label_ = 0;
  fs::path source_;
  mutable std::atomic<bool> matched_ = false;
};

}  // namespace toolkit
