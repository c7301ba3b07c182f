#include <cmath>

#include "label_folders.hpp"
#include "surfaces.hpp"
#include "toolkit/sdk.hpp"

namespace {

using common::Extent;
using label_scores::Region;

constexpr std::array kScores{"dice", "hd95", "surface_dice"};

struct Bounds {
  Extent low{INT64_MAX, INT64_MAX, INT64_MAX};
  Extent high{};  ///< Past the last voxel.

  void include(const Extent& voxel) {
    for (size_t i = 0; i < 3; ++i) {
      low[i] = std::min(low[i], voxel[i]);
      high[i] = std::max(high[i], voxel[i] + 1);
    }
  }
  Extent extent() const { return {high[0] - low[0], high[1] - low[1], high[2] - low[2]}; }
};

/// A true mask and a predicted one, which may each have several layers.
class MaskPair {
 public:
  MaskPair(const tk::Tensor& truth, const tk::Tensor& prediction)
      : extent_(common::extent_of(truth)),
        voxels_(common::voxel_count(extent_)),
        truth_(truth.values<uint8_t>()),
        prediction_(prediction.values<uint8_t>()) {
    if (common::extent_of(prediction) != extent_)
      throw tk::Error(TK_FAILED, "the prediction is not the mask's size");
    for (const std::span<const uint8_t> mask : {truth_, prediction_}) {
      for (int64_t i = 0; i < std::ssize(mask); ++i) {
        if (mask[i] == 0) continue;
        const int64_t row = i / extent_[0];
        bounds_[mask[i]].include({i % extent_[0], row % extent_[1], row / extent_[1] % extent_[2]});
      }
    }
  }

  const Extent& extent() const { return extent_; }
  const Bounds& bounds(uint8_t id) const { return bounds_[id]; }

  /// Both within the class's bounds, and without what is ignored.
  std::pair<Region, Region> regions(uint8_t id) const {
    const auto& [low, high] = bounds_[id];
    std::pair<Region, Region> both;
    for (int64_t z = low[2]; z < high[2]; ++z) {
      for (int64_t y = low[1]; y < high[1]; ++y) {
        const int64_t row = (z * extent_[1] + y) * extent_[0];
        for (int64_t i = row + low[0]; i < row + high[0]; ++i) {
          both.first.push_back(holds(truth_, i, id) ? 1 : 0);
          both.second.push_back(holds(prediction_, i, id) && truth_[i] != common::kIgnored ? 1 : 0);
        }
      }
    }
    return both;
  }

 private:
  bool holds(std::span<const uint8_t> mask, int64_t voxel, uint8_t id) const {
    for (int64_t i = voxel; i < std::ssize(mask); i += voxels_) {
      if (mask[i] == id) return true;
    }
    return false;
  }

  Extent extent_;
  int64_t voxels_;
  tk::Values<const uint8_t> truth_;
  tk::Values<const uint8_t> prediction_;
  std::array<Bounds, 256> bounds_;
};

bool is_annotated(const tk::Record& truth, size_t k) {
  if (!truth.has("annotated")) return true;
  const auto flags = truth["annotated"].values<float>();
  return k >= flags.size() || flags[k] != 0;
}

/// Of the values that are not NaN; NaN if there are none.
double defined_mean(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  double sum = 0;
  for (const double value : values) sum += value;
  return values.empty() ? NAN : sum / static_cast<double>(values.size());
}

void set_score(const tk::NodeWriter& results, const char* name, double value) {
  const tk::NodeWriter score = results[name];
  if (!std::isnan(value)) score.assign(value);
}

class LabelScores {
 public:
  explicit LabelScores(const tk::Setup& setup)
      : hints_(setup),
        tolerances_(setup.options["tolerance"].list<double>()),
        scores_(setup.options["distances"].as<bool>() ? kScores.size() : 1),
        lists_cases_(setup.options["cases"].as<bool>()) {
    if (!hints_.classes.empty()) tolerance_of(0, hints_.classes.size());
  }

  void tally(const tk::Record& truth, const tk::Record& prediction, tk::Record& tally) const {
    measure(truth, prediction, hints_.classes.size(), tally);
  }

  void summarize(const std::vector<tk::Record>& tallies, const tk::NodeWriter& results) const {
    report(tallies, hints_.classes, results);
  }

  void score_files(const std::string& truth, const std::string& predictions,
                   const tk::NodeWriter& results) const {
    const label_scores::LabelFolders folders(truth, predictions, hints_);
    std::vector<tk::Record> tallies(folders.size());
    for (size_t i = 0; i < folders.size(); ++i) {
      tk::Record true_labels;
      tk::Record predicted;
      folders.read(i, true_labels, predicted);
      measure(true_labels, predicted, folders.classes().size(), tallies[i]);
      if (lists_cases_)
        list_case(folders.name(i), tallies[i], folders.classes(), results["cases"].append());
    }
    report(tallies, folders.classes(), results);
  }

 private:
  double tolerance_of(size_t k, size_t classes) const {
    if (tolerances_.size() == 1 || tolerances_.size() == classes)
      return tolerances_[tolerances_.size() == 1 ? 0 : k];
    throw tk::BadInput("tolerance must be one distance, or one for each of the ", classes,
                       " classes");
  }

  /// "scores" is [classes, 3], with NaN for a class that is in neither mask, or not annotated.
  void measure(const tk::Record& truth, const tk::Record& prediction, size_t classes,
               tk::Record& tally) const {
    const MaskPair masks(truth["mask"], prediction["mask"]);
    const common::Point spacing = common::world_of(truth).value_or(common::Matrix()).spacing();
    const int64_t axes = masks.extent()[2] > 1 ? 3 : 2;
    std::vector<double> scores(classes * kScores.size(), NAN);
    for (size_t k = 0; k < classes; ++k) {
      tk::throw_if_cancelled();
      if (!is_annotated(truth, k)) continue;
      const auto [expected, found] = masks.regions(k + 1);
      const auto true_count = static_cast<double>(std::ranges::count(expected, 1));
      const auto found_count = static_cast<double>(std::ranges::count(found, 1));
      if (true_count + found_count == 0) continue;
      double shared = 0;
      for (size_t i = 0; i < found.size(); ++i) shared += expected[i] & found[i];
      // A class that only one mask has is as far off as can be, since leaving it out would reward
      // that.
      label_scores::SurfaceScores surfaces{diagonal(masks.extent(), spacing, axes), 0};
      if (true_count > 0 && found_count > 0 && scores_ > 1) {
        surfaces = label_scores::compare_surfaces(expected, found, masks.bounds(k + 1).extent(),
                                                  axes, spacing, tolerance_of(k, classes));
      }
      std::ranges::copy(
          std::array{2 * shared / (true_count + found_count), surfaces.hd95, surfaces.surface_dice},
          &scores[k * kScores.size()]);
    }
    tally.set("scores", tk::Tensor::from(scores));
  }

  static double diagonal(const Extent& extent, const common::Point& spacing, int64_t axes) {
    const auto [x, y, z] = common::Matrix::scaling(spacing)(common::to_point(extent));
    return std::hypot(x, y, axes == 3 ? z : 0);
  }

  void report(const std::vector<tk::Record>& tallies, const std::vector<std::string>& classes,
              const tk::NodeWriter& results) const {
    std::vector<std::vector<double>> columns(classes.size() * kScores.size());
    for (const tk::Record& tally : tallies) {
      const auto scores = tally["scores"].values<double>();
      for (size_t i = 0; i < columns.size(); ++i) {
        if (!std::isnan(scores[i])) columns[i].push_back(scores[i]);
      }
    }
    for (size_t score = 0; score < scores_; ++score) {
      std::vector<double> means;
      for (size_t k = 0; k < classes.size(); ++k) {
        means.push_back(defined_mean(columns[k * kScores.size() + score]));
        set_score(results["per_class"][classes[k]], kScores[score], means.back());
      }
      set_score(results, kScores[score], defined_mean(means));
    }
    results.set("lower_is_better", std::array{"hd95"});
    for (size_t k = 0; k < classes.size(); ++k)
      results["per_class"][classes[k]].set("cases", columns[k * kScores.size()].size());
  }

  /// With the columns of a report's samples.csv.
  void list_case(const std::string& name, const tk::Record& tally,
                 const std::vector<std::string>& classes, const tk::NodeWriter& row) const {
    const auto scores = tally["scores"].values<double>();
    row.set("name", name);
    for (size_t score = 0; score < scores_; ++score) {
      std::vector<double> values(classes.size());
      for (size_t k = 0; k < classes.size(); ++k) values[k] = scores[k * kScores.size() + score];
      set_score(row, kScores[score], defined_mean(values));
    }
    for (size_t k = 0; k < classes.size(); ++k) {
      for (size_t score = 0; score < scores_; ++score)
        set_score(row, tk::concat(kScores[score], "/", classes[k]).c_str(),
                  scores[k * kScores.size() + score]);
    }
  }

  common::MaskHints hints_;
  std::vector<double> tolerances_;
  size_t scores_;
  bool lists_cases_;
};

}  // namespace

TK_PLUGIN(tk::metric<LabelScores>("label_scores"))
