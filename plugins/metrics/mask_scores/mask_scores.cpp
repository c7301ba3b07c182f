#include <cmath>
#include <numeric>

#include "common/files/pairs.hpp"
#include "common/images/image_files.hpp"
#include "common/masks/masks.hpp"
#include "measures.hpp"
#include "toolkit/sdk.hpp"

namespace {

namespace fs = common::fs;
using Bytes = std::span<const uint8_t>;

/// Of the map's levels above `threshold`; NaN if it finds nothing where there is nothing.
double hard_dice(Bytes map, Bytes truth, int threshold) {
  double shared = 0;
  double total = 0;
  for (size_t i = 0; i < map.size(); ++i) {
    const int predicted = map[i] > threshold ? 1 : 0;
    shared += predicted * truth[i];
    total += predicted + truth[i];
  }
  return total > 0 ? 2 * shared / total : NAN;
}

void put(tk::Record& tally, const char* name, const std::vector<double>& values) {
  tally.set(name, tk::Tensor::from(values));
}

/// The mean over images, element by element.
std::vector<double> average(const std::vector<tk::Record>& tallies, const char* name) {
  std::vector<double> means;
  for (const tk::Record& tally : tallies) {
    const auto values = tally[name].values<double>();
    means.resize(values.size());
    for (size_t i = 0; i < values.size(); ++i)
      means[i] += values[i] / static_cast<double>(tallies.size());
  }
  if (means.empty()) means.push_back(0);
  return means;
}

/// Those in which something is, or was found. An overlap says nothing of the others: as 1 they
/// would reward a network that finds nothing, and as 0 a false finding would cost nothing.
std::vector<tk::Record> with_something(std::vector<tk::Record> tallies) {
  std::erase_if(tallies, [](const tk::Record& tally) {
    return std::isnan(tally["dice"].values<double>()[0]);
  });
  return tallies;
}

/// 0 to 1 as the levels that a PNG would hold.
std::vector<uint8_t> quantized(std::span<const float> probabilities, bool stretch) {
  const auto [least, most] = std::ranges::minmax(probabilities);
  const double low = stretch ? least : 0;
  const double gain = 255 / (stretch ? most - low + 1e-8 : 1);
  std::vector<uint8_t> levels(probabilities.size());
  std::ranges::transform(probabilities, levels.begin(),
                         [&](float p) { return p > low ? std::lround((p - low) * gain) : 0; });
  return levels;
}

/// A prediction file's first channel, resized in memory if it is not the mask's size.
tk::Tensor read_map(const fs::path& file, const tk::Tensor& mask) {
  tk::Tensor map = slice(common::to_eight_bits(common::read_image(file)), 0, 0, 1);
  if (map.shape() == mask.shape()) return map;
  return upsample_bilinear2d(unsqueeze(to(map, TK_FLOAT32), 0), {mask.size(1), mask.size(2)},
                             false) +
         0.5;
}

void require_images(const fs::path& folder, const fs::path& other, const char* flag) {
  const auto has_images = [](const fs::path& path) {
    return !common::images_by_stem(path).empty();
  };
  if (std::ranges::none_of(common::label_folders(folder, other), has_images))
    throw tk::BadInput(folder.string(), ": ", flag, " needs a folder with images in it");
}

class MaskScores {
 public:
  explicit MaskScores(const tk::Setup& setup)
      : stretch_(setup.options["stretch"].as<bool>()),
        threshold_(common::mask_threshold(setup.options)) {}

  void tally(const tk::Record& truth, const tk::Record& prediction, tk::Record& tally) const {
    const auto mask = (truth["mask"] > 0.5).values<uint8_t>();
    const tk::Tensor logits = prediction["mask_logits"];
    if (logits.shape() != mask.tensor().shape())
      throw tk::Error(TK_FAILED, "the prediction is not the mask's size");
    measure(quantized(sigmoid(logits).values<float>(), stretch_), mask, tally);
    put(tally, "dice", {hard_dice((logits > 0).values<uint8_t>(), mask, 0)});
  }

  void summarize(const std::vector<tk::Record>& tallies, const tk::NodeWriter& results) const {
    const std::vector<tk::Record> overlaps = with_something(tallies);
    results.set("dice", overlaps.empty() && !tallies.empty() ? 1.0 : average(overlaps, "dice")[0]);
    results.set("wFm", average(overlaps, "wFm")[0]);
    for (const char* name : {"Sm", "MAE"}) results.set(name, average(tallies, name)[0]);
    for (const std::string name : {"Dice", "IoU", "Em", "Sen", "Spe"}) {
      const std::vector<double> curve = average(name == "Em" ? tallies : overlaps, name.c_str());
      results.set(
          name == "Dice" ? "meanDic" : "mean" + name,
          std::accumulate(curve.begin(), curve.end(), 0.0) / static_cast<double>(curve.size()));
      results.set("max" + name, std::ranges::max(curve));
    }
    results.set("lower_is_better", std::array{"MAE"});
    results.set("empty_masks",
                std::lround(average(tallies, "empty")[0] * static_cast<double>(tallies.size())));
  }

  void review(const std::vector<tk::Record>& tallies, const tk::NodeWriter& findings) const {
    const tk::NodeWriter chart = findings["charts"].append();
    chart.set("title",
              stretch_ ? "The threshold, on maps that are spread over 0 to 1" : "The threshold");
    chart.set("x", "threshold");
    chart.set("y", "mean over the samples");
    for (const auto& [name, label] :
         {std::pair{"Dice", "Dice"}, {"IoU", "IoU"}, {"Sen", "sensitivity"}}) {
      const std::vector<double> curve = average(with_something(tallies), name);
      for (size_t level = 0; level < curve.size(); ++level)
        chart["lines"][label].append().assign(
            std::array{static_cast<double>(level) / 255, curve[level]});
    }
  }

  void score_files(const std::string& truth, const std::string& predictions,
                   const tk::NodeWriter& results) const {
    const fs::path masks = common::child_folder(truth, "mask").value_or(truth);
    require_images(masks, predictions, "--truth");
    require_images(predictions, masks, "--predictions");
    std::vector<tk::Record> tallies;
    int highest = 0;
    size_t resized = 0;
    for (const auto& [file, predicted] :
         common::pair_with_predictions(masks, predictions, common::images_by_stem)) {
      tk::throw_if_cancelled();
      const auto mask = common::read_binary_mask(file, threshold_).values<uint8_t>();
      const tk::Tensor stored = read_map(predicted, mask.tensor());
      resized += stored.dtype() == TK_UINT8 ? 0 : 1;
      const auto map = stored.values<uint8_t>();
      highest = std::max<int>(highest, std::ranges::max(map));
      measure(map, mask, tallies.emplace_back());
      put(tallies.back(), "dice", {hard_dice(map, mask, 127)});
      put(tallies.back(), "dice_of_ones", {hard_dice(map, mask, 0)});
    }
    if (resized > 0)
      tk::log(TK_WARNING,
              tk::concat(resized, " predictions were resized, in memory, to their masks"));
    // Only the whole folder tells masks of 0 and 1 from faint probabilities.
    if (highest == 1) {
      for (tk::Record& tally : tallies) tally.set("dice", tally["dice_of_ones"]);
    }
    summarize(tallies, results);
  }

 private:
  void measure(Bytes map, const tk::Values<const uint8_t>& mask, tk::Record& tally) const {
    const measures::Comparison pair(map, mask, mask.tensor().size(-1), stretch_);
    put(tally, "wFm", {weighted_f(pair)});
    put(tally, "Sm", {structure(pair)});
    put(tally, "MAE", {mean_absolute_error(pair)});
    put(tally, "empty", {pair.foreground == 0 ? 1.0 : 0.0});
    const measures::Curves curves = threshold_curves(pair);
    for (const auto& [name, curve] : {std::pair{"Dice", &curves.dice},
                                      {"IoU", &curves.iou},
                                      {"Em", &curves.alignment},
                                      {"Sen", &curves.sensitivity},
                                      {"Spe", &curves.specificity}}) {
      put(tally, name, {curve->begin(), curve->end()});
    }
  }

  bool stretch_;
  std::optional<int> threshold_;
};

}  // namespace

TK_PLUGIN(tk::metric<MaskScores>("mask_scores"))
