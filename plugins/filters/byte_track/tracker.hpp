// ByteTrack (Zhang et al., ECCV 2022), for one sequence.
#pragma once

#include <vector>

#include "motion.hpp"

namespace byte_track {

/// Scores are on a scale on which a detection is confident above this.
constexpr double kConfident = 0.5;

struct Detection {
  tk::Box box;
  double score;
  int64_t label;
  int64_t row;  ///< The caller's.
};

struct Sighting {
  int64_t row;  ///< The detection's.
  int64_t id;   ///< From 1, without gaps.
  tk::Box box;  ///< As the filter has smoothed it.
};

class Tracker {
 public:
  /// A track ends when it has been lost for more frames than `patience`.
  explicit Tracker(int64_t patience) : patience_(patience) {}

  /// Takes the next frame's detections, which must have an area. A new track is reported from its
  /// second frame on, or at once in the first.
  std::vector<Sighting> step(const std::vector<Detection>& detections);

 private:
  struct Track {
    Motion motion;
    int64_t label;
    int64_t first_frame, last_frame;
    int64_t row;     ///< Of its detection in `last_frame`.
    int64_t id = 0;  ///< 0 until it is confirmed.
  };
  struct Round {
    double least_similarity;
    bool weighs_scores;
  };

  /// Pairs the tracks that `takes_part` picks with `free` detections, and takes those out of it.
  template <class Pick>
  void associate(const Pick& takes_part, std::vector<Detection>& free, const Round& round);
  void drop_duplicates();

  int64_t patience_;
  int64_t frame_ = 0;
  int64_t last_id_ = 0;
  std::vector<Track> tracks_;
};

}  // namespace byte_track
