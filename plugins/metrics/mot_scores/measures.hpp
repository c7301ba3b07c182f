// CLEAR (Bernardin and Stiefelhagen, 2008), the identity scores (Ristani et al., 2016) and HOTA
// (Luiten et al., 2021).
#pragma once

#include <array>
#include <vector>

#include "toolkit/sdk/box.hpp"
#include "toolkit/sdk/node.hpp"

namespace mot_scores {

struct Sighting {
  int64_t id;
  tk::Box box;
  int64_t label = 0;  ///< Only those of one label can match.
};

struct Frame {
  std::vector<Sighting> truths, found;
  std::vector<Sighting> excuses{};   ///< What is found on one of these is left out.
  std::vector<Sighting> unscored{};  ///< Truths that count for nothing, but are no excuse.
};

/// Counts that add up over sequences.
class Totals {
 public:
  void add(std::vector<Frame> sequence);
  void write(const tk::NodeWriter& results) const;

 private:
  static constexpr size_t kLevels = 19;

  void add_clear(const std::vector<Frame>& sequence);
  void add_identity(const std::vector<Frame>& sequence);
  void add_hota(const std::vector<Frame>& sequence);

  int64_t truths_ = 0, found_ = 0;
  int64_t matches_ = 0, switches_ = 0;
  double overlaps_ = 0;
  double identified_ = 0;
  /// For each level of overlap.
  std::array<double, kLevels> detected_{}, associated_{};
};

}  // namespace mot_scores
