#include "common/boxes/box_review.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>

#include "common/boxes/label_doubts.hpp"

namespace common {
namespace {

using coco::Instance;
using Points = std::vector<std::array<double, 2>>;

constexpr double kLeastOverlap = 0.5;
constexpr int kSteps = 100;  // Of recall, and of the threshold.
/// The most frequent classes get a curve, and a row of the matrix.
constexpr size_t kMostCurves = 20;
constexpr size_t kMostRows = 40;

bool counts(const Instance& truth) { return !truth.crowd && !truth.ignored; }

/// The truths that no detection has claimed yet.
class OpenTruths {
 public:
  explicit OpenTruths(const std::vector<Instance>& truths) {
    for (const Instance& truth : truths) by_image_[truth.image].push_back(&truth);
  }

  /// Of those that `suit`, the one that the detection overlaps most; null if none does enough.
  const Instance* claim(const Instance& found, const std::function<bool(const Instance&)>& suit) {
    std::vector<const Instance*>& open = by_image_[found.image];
    const Instance* best = nullptr;
    double least = kLeastOverlap;
    for (const Instance* truth : open) {
      const double overlap = suit(*truth) ? coco::overlap(found, *truth) : 0;
      if (overlap < least) continue;
      least = overlap;
      best = truth;
    }
    if (best != nullptr && !best->crowd) std::erase(open, best);
    return best;
  }

 private:
  std::map<int64_t, std::vector<const Instance*>> by_image_;
};

struct Verdict {
  const Instance* found;
  bool hit;
};

/// `detections` are by falling score. Those that something ignored excuses get no verdict.
std::vector<Verdict> judge(const std::vector<Instance>& detections, OpenTruths& open,
                           double threshold) {
  std::vector<Verdict> verdicts;
  for (const Instance& found : detections) {
    if (found.score <= threshold) break;
    const auto claim = [&](bool counting) {
      return open.claim(found, [&](const Instance& truth) {
        return truth.label == found.label && counts(truth) == counting;
      }) != nullptr;
    };
    if (const bool hit = claim(true); hit || !claim(false)) verdicts.push_back({&found, hit});
  }
  return verdicts;
}

/// The best precision at each recall or beyond, of one class or with -1 of all.
Points precision_by_recall(const std::vector<Verdict>& verdicts, int64_t label, int64_t objects) {
  coco::PrecisionCurve curve;
  for (const auto& [found, hit] : verdicts) {
    if (label < 0 || found->label == label) curve.add(hit);
  }
  const std::vector<double> precisions = curve.envelope();
  Points points;
  for (int step = 0; step <= kSteps; ++step) {
    const size_t hits = std::max<int64_t>((step * objects + kSteps - 1) / kSteps, 1);
    points.push_back({1.0 * step / kSteps, hits <= precisions.size() ? precisions[hits - 1] : 0});
  }
  return points;
}

struct Sweep {
  Points precision, recall, f1;
};

Sweep sweep_thresholds(const std::vector<Verdict>& verdicts, double objects) {
  Sweep sweep{Points(kSteps), Points(kSteps), Points(kSteps)};
  size_t seen = 0;
  double hits = 0;
  for (int step = kSteps - 1; step >= 0; --step) {
    const double threshold = 1.0 * step / kSteps;
    for (; seen < verdicts.size() && verdicts[seen].found->score > threshold; ++seen)
      hits += verdicts[seen].hit ? 1 : 0;
    sweep.precision[step] = {threshold, seen > 0 ? hits / static_cast<double>(seen) : 1};
    sweep.recall[step] = {threshold, hits / objects};
    sweep.f1[step] = {threshold, 2 * hits / (static_cast<double>(seen) + objects)};
  }
  // Where nothing is detected, there is no precision.
  std::erase_if(sweep.precision, [&](const auto& point) {
    return verdicts.empty() || point[0] >= verdicts.front().found->score;
  });
  return sweep;
}

/// The middle one of those with the best F1, which is the furthest from a worse.
size_t best_step(const Points& f1) {
  const double best = std::ranges::max(f1, {}, [](const auto& point) { return point[1]; })[1];
  std::vector<size_t> steps;
  for (size_t step = 0; step < f1.size(); ++step) {
    if (f1[step][1] == best) steps.push_back(step);
  }
  return steps[steps.size() / 2];
}

/// A row for each label and a last for nothing; likewise the columns, which are what was detected.
/// Detections claim truths of their own class first, so that the diagonal agrees with the curves.
std::vector<std::vector<int64_t>> confuse(const std::vector<Instance>& truths,
                                          const std::vector<Instance>& detections, double threshold,
                                          const std::vector<size_t>& row_of, size_t rows) {
  std::vector matrix(rows + 1, std::vector<int64_t>(rows + 1));
  for (const Instance& truth : truths) matrix[row_of[truth.label]][rows] += counts(truth) ? 1 : 0;
  OpenTruths open(truths);
  for (const auto& [found, hit] : judge(detections, open, threshold)) {
    const Instance* const meant = hit ? found : open.claim(*found, counts);
    const size_t row = meant != nullptr ? row_of[meant->label] : rows;
    ++matrix[row][row_of[found->label]];
    if (meant != nullptr) --matrix[row][rows];
  }
  return matrix;
}

void write_matrix(const std::vector<std::vector<int64_t>>& matrix, std::vector<std::string> names,
                  const std::string& threshold, const tk::NodeWriter& table) {
  table.set("title", "Confusion matrix, for scores above " + threshold);
  table.set("note", "A row is what is there, and a column what it was detected as.");
  table.set("shaded", true);
  std::vector<std::string> columns = names;
  columns.insert(columns.begin(), "");
  columns.emplace_back("(missed)");
  table.set("columns", columns);
  names.emplace_back("(nothing)");
  for (size_t i = 0; i < matrix.size(); ++i) {
    const tk::NodeWriter row = table["rows"].append();
    row.append().assign(names[i]);
    for (const int64_t count : matrix[i]) row.append().assign(count);
  }
}

void write_classes(const std::vector<Verdict>& verdicts, const std::vector<int64_t>& objects,
                   const std::vector<std::string>& names, double threshold,
                   const tk::NodeWriter& table) {
  std::vector<int64_t> detected(names.size());
  std::vector<int64_t> hits(names.size());
  for (const auto& [found, hit] : verdicts) {
    if (found->score <= threshold) break;
    ++detected[found->label];
    hits[found->label] += hit ? 1 : 0;
  }
  table.set("title", "Precision and recall of each class");
  table.set("note", tk::concat("For scores above ", threshold,
                               ". Precision is the share of the detections that are right, and "
                               "recall the share of the objects that are found."));
  table.set("columns",
            std::vector<std::string>{"class", "objects", "detections", "precision", "recall"});
  for (size_t label = 0; label < names.size(); ++label) {
    if (objects[label] + detected[label] == 0) continue;
    const tk::NodeWriter row = table["rows"].append();
    row.append().assign(names[label]);
    row.append().assign(objects[label]);
    row.append().assign(detected[label]);
    for (const int64_t whole : {detected[label], objects[label]}) {
      const tk::NodeWriter share = row.append();
      if (whole > 0) share.assign(static_cast<double>(hits[label]) / static_cast<double>(whole));
    }
  }
}

tk::NodeWriter add_chart(const tk::NodeWriter& findings, const char* title, const char* x,
                         const char* y) {
  const tk::NodeWriter chart = findings["charts"].append();
  chart.set("title", title);
  chart.set("x", x);
  chart.set("y", y);
  return chart["lines"];
}

std::string two_places(double value) { return tk::concat(std::round(100 * value) / 100); }

}  // namespace

void review_boxes(const std::vector<Instance>& truths, std::vector<Instance> detections,
                  const std::vector<std::string>& names, const tk::NodeWriter& findings) {
  std::vector<int64_t> objects(names.size());
  for (const Instance& truth : truths) objects.at(truth.label) += counts(truth) ? 1 : 0;
  const int64_t total = std::reduce(objects.begin(), objects.end());
  if (total == 0) return;
  std::vector<int64_t> frequent(names.size());
  std::iota(frequent.begin(), frequent.end(), 0);
  std::ranges::stable_sort(frequent, std::greater(), [&](int64_t label) { return objects[label]; });
  std::ranges::stable_sort(detections, std::greater(), &Instance::score);
  OpenTruths open(truths);
  const std::vector<Verdict> verdicts = judge(detections, open, -1);

  const tk::NodeWriter curves =
      add_chart(findings, "Precision against recall, at an overlap of 0.5", "recall", "precision");
  if (names.size() > 1) curves.set("(all classes)", precision_by_recall(verdicts, -1, total));
  for (size_t i = 0; i < std::min(kMostCurves, names.size()) && objects[frequent[i]] > 0; ++i)
    curves.set(names[frequent[i]],
               precision_by_recall(verdicts, frequent[i], objects[frequent[i]]));

  const Sweep sweep = sweep_thresholds(verdicts, static_cast<double>(total));
  const tk::NodeWriter lines =
      add_chart(findings, "The score threshold, over all classes", "threshold", "share");
  lines.set("F1", sweep.f1);
  lines.set("precision", sweep.precision);
  lines.set("recall", sweep.recall);

  const size_t step = best_step(sweep.f1);
  const auto [threshold, f1] = sweep.f1[step];
  findings["notes"].append().assign(
      f1 == 0 ? "No object was found, so there is no score threshold to suggest."
              : tk::concat("Suggested: --score-threshold ", two_places(threshold),
                           ", which gives the best F1 on these samples, ", two_places(f1),
                           ", with a precision of ", two_places(sweep.precision.at(step)[1]),
                           " and a recall of ", two_places(sweep.recall[step][1]), "."));

  frequent.resize(std::min(kMostRows, names.size()));
  std::ranges::sort(frequent);
  std::vector<size_t> row_of(names.size(), frequent.size());
  std::vector<std::string> rows;
  for (const int64_t label : frequent) {
    row_of[label] = rows.size();
    rows.push_back(names[label]);
  }
  if (names.size() > rows.size()) rows.emplace_back("(other classes)");
  write_matrix(confuse(truths, detections, threshold, row_of, rows.size()), rows,
               two_places(threshold), findings["tables"].append());
  write_classes(verdicts, objects, names, threshold, findings["tables"].append());
  if (f1 == 0) return;
  findings.set("score_threshold", threshold);
  // A detector that is mostly wrong is no judge of labels.
  if (f1 >= 0.5) doubt_labels(truths, detections, threshold, names, findings["doubts"]);
}

}  // namespace common
