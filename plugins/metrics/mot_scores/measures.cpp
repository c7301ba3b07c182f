#include "measures.hpp"

#include <cmath>
#include <limits>
#include <map>
#include <set>

#include "common/tracks/matching.hpp"

namespace mot_scores {
namespace {

constexpr double kEpsilon = std::numeric_limits<double>::epsilon();
constexpr double kLeastOverlap = 0.5;

/// A true id, and a found one.
using Ids = std::pair<int64_t, int64_t>;

double overlap(const Sighting& truth, const Sighting& found) {
  return truth.label == found.label ? iou(truth.box, found.box) : 0;
}

/// 0 for a pair that is too far apart to match.
double matching_overlap(const Sighting& truth, const Sighting& found) {
  const double value = overlap(truth, found);
  return value < kLeastOverlap - kEpsilon ? 0 : value;
}

void drop_excused(Frame& frame) {
  if (frame.excuses.empty()) return;
  std::vector<Sighting> all = frame.excuses;
  for (const auto* others : {&frame.truths, &frame.unscored})
    all.insert(all.end(), others->begin(), others->end());
  std::set<int64_t> excused;
  for (const auto& [t, f] : common::best_pairs(
           all.size(), frame.found.size(),
           [&](size_t t, size_t f) { return matching_overlap(all[t], frame.found[f]); })) {
    if (t < frame.excuses.size()) excused.insert(frame.found[f].id);
  }
  std::erase_if(frame.found, [&](const Sighting& found) { return excused.contains(found.id); });
}

/// For each pair of ids, the overlaps of their boxes over the sequence, each as a share of all the
/// overlaps that either box has.
std::map<Ids, double> shared_frames(const std::vector<Frame>& sequence) {
  std::map<Ids, double> shared;
  for (const Frame& frame : sequence) {
    std::vector<double> of_truth(frame.truths.size());
    std::vector<double> of_found(frame.found.size());
    std::vector<std::tuple<size_t, size_t, double>> touching;
    for (size_t t = 0; t < of_truth.size(); ++t) {
      for (size_t f = 0; f < of_found.size(); ++f) {
        const double value = overlap(frame.truths[t], frame.found[f]);
        if (value <= kEpsilon) continue;
        of_truth[t] += value;
        of_found[f] += value;
        touching.emplace_back(t, f, value);
      }
    }
    for (const auto& [t, f, value] : touching)
      shared[{frame.truths[t].id, frame.found[f].id}] +=
          value / (of_truth[t] + of_found[f] - value);
  }
  return shared;
}

double share(double part, double whole) { return part / std::max(whole, 1.0); }

}  // namespace

void Totals::add(std::vector<Frame> sequence) {
  for (Frame& frame : sequence) {
    drop_excused(frame);
    truths_ += std::ssize(frame.truths);
    found_ += std::ssize(frame.found);
  }
  add_clear(sequence);
  add_identity(sequence);
  add_hota(sequence);
}

void Totals::add_clear(const std::vector<Frame>& sequence) {
  // A pair of the previous frame stays one, even if another has come closer.
  constexpr double kLoyalty = 1000;
  std::set<Ids> previous;
  std::map<int64_t, int64_t> latest;
  for (const Frame& frame : sequence) {
    if (frame.truths.empty() || frame.found.empty()) continue;
    const auto pairs =
        common::best_pairs(frame.truths.size(), frame.found.size(), [&](size_t t, size_t f) {
          const double value = matching_overlap(frame.truths[t], frame.found[f]);
          return value > 0 && previous.contains({frame.truths[t].id, frame.found[f].id})
                     ? value + kLoyalty
                     : value;
        });
    previous.clear();
    for (const auto& [t, f] : pairs) {
      const int64_t id = frame.found[f].id;
      previous.emplace(frame.truths[t].id, id);
      if (std::exchange(latest.try_emplace(frame.truths[t].id, id).first->second, id) != id)
        ++switches_;
      ++matches_;
      overlaps_ += overlap(frame.truths[t], frame.found[f]);
    }
  }
}

void Totals::add_identity(const std::vector<Frame>& sequence) {
  std::map<int64_t, size_t> rows;
  std::map<int64_t, size_t> columns;
  std::map<std::pair<size_t, size_t>, double> frames;
  for (const Frame& frame : sequence) {
    for (const Sighting& truth : frame.truths) {
      for (const Sighting& found : frame.found) {
        if (overlap(truth, found) < kLeastOverlap) continue;
        ++frames[{rows.try_emplace(truth.id, rows.size()).first->second,
                  columns.try_emplace(found.id, columns.size()).first->second}];
      }
    }
  }
  const auto together = [&](size_t row, size_t column) {
    const auto entry = frames.find({row, column});
    return entry == frames.end() ? 0 : entry->second;
  };
  for (const auto& [row, column] : common::best_pairs(rows.size(), columns.size(), together))
    identified_ += together(row, column);
}

void Totals::add_hota(const std::vector<Frame>& sequence) {
  std::map<int64_t, double> true_lengths;
  std::map<int64_t, double> found_lengths;
  for (const Frame& frame : sequence) {
    for (const Sighting& truth : frame.truths) ++true_lengths[truth.id];
    for (const Sighting& found : frame.found) ++found_lengths[found.id];
  }
  const auto jaccard = [&](const Ids& ids, double frames) {
    return frames / (true_lengths[ids.first] + found_lengths[ids.second] - frames);
  };
  std::map<Ids, double> shared = shared_frames(sequence);
  std::map<Ids, std::array<double, kLevels>> matched;
  for (const Frame& frame : sequence) {
    const auto ids_of = [&](size_t t, size_t f) {
      return Ids(frame.truths[t].id, frame.found[f].id);
    };
    for (const auto& [t, f] :
         common::best_pairs(frame.truths.size(), frame.found.size(), [&](size_t t, size_t f) {
           const double value = overlap(frame.truths[t], frame.found[f]);
           return value > 0 ? value * jaccard(ids_of(t, f), shared[ids_of(t, f)]) : 0;
         })) {
      const double value = overlap(frame.truths[t], frame.found[f]);
      std::array<double, kLevels>& counts = matched[ids_of(t, f)];
      for (size_t level = 0; level < kLevels; ++level)
        counts[level] += value >= 0.05 + 0.05 * static_cast<double>(level) - kEpsilon ? 1 : 0;
    }
  }
  for (const auto& [ids, counts] : matched) {
    for (size_t level = 0; level < kLevels; ++level) {
      detected_[level] += counts[level];
      associated_[level] += counts[level] * jaccard(ids, counts[level]);
    }
  }
}

void Totals::write(const tk::NodeWriter& results) const {
  const auto boxes = static_cast<double>(truths_ + found_);
  double hota = 0;
  double detection = 0;
  double association = 0;
  for (size_t level = 0; level < kLevels; ++level) {
    const double detected = share(detected_[level], boxes - detected_[level]);
    const double associated = share(associated_[level], detected_[level]);
    hota += std::sqrt(detected * associated) / kLevels;
    detection += detected / kLevels;
    association += associated / kLevels;
  }
  const int64_t false_boxes = found_ - matches_;
  results.set("MOTA", share(static_cast<double>(matches_ - false_boxes - switches_),
                            static_cast<double>(truths_)));
  results.set("IDF1", share(identified_, boxes / 2));
  results.set("HOTA", hota);
  results.set("DetA", detection);
  results.set("AssA", association);
  results.set("MOTP", share(overlaps_, static_cast<double>(matches_)));
  results.set("IDSW", switches_);
  results.set("FP", false_boxes);
  results.set("FN", truths_ - matches_);
  results.set("lower_is_better", std::vector<std::string>{"IDSW", "FP", "FN"});
}

}  // namespace mot_scores
