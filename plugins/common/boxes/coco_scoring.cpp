#include "common/boxes/coco_scoring.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <span>

namespace coco {
namespace {

constexpr size_t kThresholds = 10;
constexpr int kRecallSteps = 100;

struct Range {
  double low;
  double high;
  bool holds(double area) const { return low <= area && area <= high; }
};
constexpr std::array<Range, 4> kRanges{
    {{0, 1e10}, {0, 32 * 32}, {32 * 32, 96 * 96}, {96 * 96, 1e10}}};

struct Definition {
  const char* name;
  bool is_precision;
  size_t range;
  size_t most_detections;
  size_t first_threshold = 0;
  size_t thresholds = kThresholds;
};
constexpr std::array<Definition, 12> kFigures{{
    {"AP", true, 0, 100},
    {"AP50", true, 0, 100, 0, 1},
    {"AP75", true, 0, 100, 5, 1},
    {"APs", true, 1, 100},
    {"APm", true, 2, 100},
    {"APl", true, 3, 100},
    {"AR1", false, 0, 1},
    {"AR10", false, 0, 10},
    {"AR100", false, 0, 100},
    {"ARs", false, 1, 100},
    {"ARm", false, 2, 100},
    {"ARl", false, 3, 100},
}};

constexpr std::array<Definition, 10> kKeypointFigures{{
    {"AP", true, 0, 20},
    {"AP50", true, 0, 20, 0, 1},
    {"AP75", true, 0, 20, 5, 1},
    {"APm", true, 2, 20},
    {"APl", true, 3, 20},
    {"AR", false, 0, 20},
    {"AR50", false, 0, 20, 0, 1},
    {"AR75", false, 0, 20, 5, 1},
    {"ARm", false, 2, 20},
    {"ARl", false, 3, 20},
}};

struct Protocol {
  std::span<const Definition> figures;
  Similarity similarity;
};

/// 0.5 to 0.95, rounded as numpy's linspace rounds them.
double threshold(size_t index) {
  return index + 1 == kThresholds ? 0.95 : 0.5 + static_cast<double>(index) * ((0.95 - 0.5) / 9);
}

/// For a truth without labelled joints, distances are to a box of three times its size.
double keypoint_similarity(const Instance& found, const Instance& truth,
                           const std::vector<double>& sigmas) {
  bool any_labelled = false;
  for (size_t j = 0; j < sigmas.size(); ++j)
    any_labelled = any_labelled || truth.keypoints[3 * j + 2] > 0;
  double total = 0;
  double count = 0;
  for (size_t j = 0; j < sigmas.size(); ++j) {
    if (any_labelled && truth.keypoints[3 * j + 2] <= 0) continue;
    const auto gap = [&](size_t axis, double start, double size) {
      const double at = found.keypoints[3 * j + axis];
      return at - (any_labelled ? truth.keypoints[3 * j + axis]
                                : std::max(start - size, std::min(at, start + 2 * size)));
    };
    const double square =
        std::pow(gap(0, truth.x, truth.width), 2) + std::pow(gap(1, truth.y, truth.height), 2);
    total += joint_similarity(square, sigmas[j], truth.area);
    ++count;
  }
  return total / count;
}

/// What became of one detection, for each size range and threshold.
struct Outcome {
  double score;
  size_t rank;  ///< Within its image and class.
  std::array<std::bitset<kThresholds>, kRanges.size()> hit{};
  std::array<std::bitset<kThresholds>, kRanges.size()> ignored{};
};

/// One class in one image.
struct Cell {
  std::vector<const Instance*> truths;
  std::vector<const Instance*> detections;
};

struct ClassOutcomes {
  std::vector<Outcome> detections;  ///< By falling score.
  std::array<int64_t, kRanges.size()> truths{};
};

bool counts(const Instance& truth, const Range& range) {
  return !truth.crowd && !truth.ignored && range.holds(truth.area);
}

/// The free truth that a detection overlaps most, the later one on a tie; one that counts before
/// any that does not. Returns the number of truths if there is none.
size_t best_truth(const Cell& cell, std::span<const double> overlaps,
                  const std::vector<bool>& taken, const Range& range, double least) {
  size_t best = cell.truths.size();
  for (const bool counting : {true, false}) {
    for (size_t t = 0; t < cell.truths.size(); ++t) {
      if (overlaps[t] < least || taken[t] || counts(*cell.truths[t], range) != counting) continue;
      least = overlaps[t];
      best = t;
    }
    if (best < cell.truths.size()) break;
  }
  return best;
}

void match(const Protocol& protocol, Cell& cell, ClassOutcomes& outcomes) {
  std::ranges::stable_sort(cell.detections, std::greater(), &Instance::score);
  cell.detections.resize(std::min(cell.detections.size(), protocol.figures[0].most_detections));
  const size_t first = outcomes.detections.size();
  const size_t truths = cell.truths.size();
  std::vector<double> overlaps;
  for (const Instance* found : cell.detections) {
    outcomes.detections.push_back({found->score, outcomes.detections.size() - first});
    for (const Instance* truth : cell.truths)
      overlaps.push_back(protocol.similarity(*found, *truth));
  }

  std::vector<bool> taken;
  for (size_t r = 0; r < kRanges.size(); ++r) {
    const Range& range = kRanges[r];
    for (const Instance* truth : cell.truths) outcomes.truths[r] += counts(*truth, range) ? 1 : 0;
    for (size_t level = 0; level < kThresholds; ++level) {
      taken.assign(truths, false);
      for (size_t d = 0; d < cell.detections.size(); ++d) {
        const size_t t = best_truth(cell, std::span(overlaps).subspan(d * truths, truths), taken,
                                    range, threshold(level));
        Outcome& outcome = outcomes.detections[first + d];
        if (t == truths) {
          outcome.ignored[r][level] = !range.holds(cell.detections[d]->area);
          continue;
        }
        taken[t] = !cell.truths[t]->crowd;
        (counts(*cell.truths[t], range) ? outcome.hit : outcome.ignored)[r][level] = true;
      }
    }
  }
}

/// The interpolated average precision, or the final recall, at one threshold.
double measure(const ClassOutcomes& outcomes, const Definition& figure, size_t level) {
  PrecisionCurve curve;
  for (const Outcome& outcome : outcomes.detections) {
    if (outcome.rank < figure.most_detections && !outcome.ignored[figure.range][level])
      curve.add(outcome.hit[figure.range][level]);
  }
  const auto truths = static_cast<double>(outcomes.truths[figure.range]);
  return figure.is_precision ? curve.interpolated_mean(truths, kRecallSteps)
                             : static_cast<double>(curve.hits()) / truths;
}

Figures score_class(const Protocol& protocol, std::map<int64_t, Cell>& images) {
  ClassOutcomes outcomes;
  for (auto& [image, cell] : images) match(protocol, cell, outcomes);
  std::ranges::stable_sort(outcomes.detections, std::greater(), &Outcome::score);
  Figures figures;
  for (const Definition& figure : protocol.figures) {
    double& value = figures.emplace_back(figure.name, -1).second;
    if (outcomes.truths[figure.range] == 0) continue;
    double total = 0;
    for (size_t i = 0; i < figure.thresholds; ++i)
      total += measure(outcomes, figure, figure.first_threshold + i);
    value = total / static_cast<double>(figure.thresholds);
  }
  return figures;
}

}  // namespace

std::vector<double> PrecisionCurve::envelope() const {
  std::vector<double> best(precisions_.size());
  std::partial_sum(precisions_.rbegin(), precisions_.rend(), best.rbegin(), std::ranges::max);
  return best;
}

double PrecisionCurve::interpolated_mean(double truths, int steps) const {
  const std::vector<double> best = envelope();
  double total = 0;
  size_t hit = 0;
  for (int step = 0; step <= steps; ++step) {
    // Rounded as NumPy's steps are, with which published figures were made: 3 * 0.1 is above 0.3.
    while (hit < best.size() && static_cast<double>(hit + 1) / truths < step * (1.0 / steps)) ++hit;
    if (hit < best.size()) total += best[hit];
  }
  return total / (steps + 1);
}

double overlap(const Instance& found, const Instance& truth) {
  const double width =
      std::min(found.x + found.width, truth.x + truth.width) - std::max(found.x, truth.x);
  const double height =
      std::min(found.y + found.height, truth.y + truth.height) - std::max(found.y, truth.y);
  if (width <= 0 || height <= 0) return 0;
  const double shared = width * height;
  const double own = found.width * found.height;
  return shared / (truth.crowd ? own : own + truth.width * truth.height - shared);
}

Scores score(const std::vector<Instance>& truths, const std::vector<Instance>& detections,
             size_t classes, const Similarity& similarity) {
  std::vector<std::map<int64_t, Cell>> cells(classes);
  for (const Instance& truth : truths) cells.at(truth.label)[truth.image].truths.push_back(&truth);
  for (const Instance& found : detections)
    cells.at(found.label)[found.image].detections.push_back(&found);

  Scores scores;
  for (auto& images : cells)
    scores.per_class.push_back(score_class({kFigures, similarity}, images));
  for (size_t i = 0; i < kFigures.size(); ++i) {
    double total = 0;
    double measured = 0;
    for (const Figures& figures : scores.per_class) {
      if (figures[i].second < 0) continue;
      total += figures[i].second;
      ++measured;
    }
    scores.overall.emplace_back(kFigures[i].name, measured > 0 ? total / measured : -1);
  }
  return scores;
}

Figures score_keypoints(const std::vector<Instance>& truths,
                        const std::vector<Instance>& detections,
                        const std::vector<double>& sigmas) {
  std::map<int64_t, Cell> images;
  for (const Instance& truth : truths) images[truth.image].truths.push_back(&truth);
  for (const Instance& found : detections) images[found.image].detections.push_back(&found);
  return score_class({kKeypointFigures,
                      [&](const Instance& found, const Instance& truth) {
                        return keypoint_similarity(found, truth, sigmas);
                      }},
                     images);
}

}  // namespace coco
