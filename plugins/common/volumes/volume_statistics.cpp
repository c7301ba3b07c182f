#include "common/volumes/volume_statistics.hpp"

#include <cmath>
#include <regex>

#include "common/masks/labels.hpp"

namespace common {
namespace {

constexpr int64_t kValuesPerSample = 20'000;
/// As in nnU-Net, a window leaves out this share of the labelled values at each end.
constexpr double kTail = 0.005;

template <class T>
T quantile(std::vector<T> values, double share) {
  const auto at = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, at);
  return *at;
}

std::array<double, 2> mean_and_deviation(const std::vector<float>& values) {
  const auto count = static_cast<double>(std::max<size_t>(values.size(), 1));
  double mean = 0;
  double squares = 0;
  for (const double value : values) mean += value;
  mean /= count;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, std::sqrt(squares / count)};
}

}  // namespace

Units units_of(std::span<const float> values) {
  const auto share = [&](float low, float high) {
    const auto inside = std::ranges::count_if(values, [&](float v) { return v > low && v < high; });
    return static_cast<double>(inside) / static_cast<double>(values.size());
  };
  // Air is about -1000 and tissue about 0, and little else has both in quantity.
  if (share(-1100, -850) > 0.02 && share(-200, 200) > 0.02) return Units::kHounsfield;
  // Without the intercept, tissue is about 1024. Scaled values, and MR's, have air near 0.
  const bool has_air_or_fat = share(-1100, -30) > 0.001;
  const bool is_shifted = share(824, 1224) > 0.02 || share(-30, 5) > 0.2;
  return is_shifted && !has_air_or_fat ? Units::kOther : Units::kUnclear;
}

std::string modality_named(const std::string& name) {
  static const std::regex kMagneticResonance(
      "(mri?|t1|t2|flair|adc|dwi)(w|c|ce|gd|n|f)?([^a-z].*)?");
  const std::string plain = lowercase(name.substr(0, 100));
  if (plain == "ct") return "CT";
  if (plain == "pt" || plain == "pet" || plain == "suv") return "PT";
  if (plain == "us" || plain == "ultrasound") return "US";
  return std::regex_match(plain, kMagneticResonance) ? "MR" : "";
}

void VolumeStatistics::add(const tk::Record& sample) {
  ++count_;
  if (const std::optional<Matrix> world = world_of(sample)) {
    for (size_t i = 0; i < 3; ++i) spacings_[i].push_back(world_spacing(*world)[i]);
  }
  if (modalities_.empty() && !sample.text("modality").empty())
    modalities_ = {sample.text("modality")};

  const auto image = sample["image"].values<float>();
  const auto layers = sample["mask"].values<uint8_t>();
  const auto voxels = static_cast<size_t>(voxel_count(extent_of(image.tensor())));
  const auto is_labelled = [](uint8_t value) { return value != 0 && value != kIgnored; };
  const int64_t stride =
      std::ranges::count_if(layers.first(voxels), is_labelled) / kValuesPerSample + 1;
  channels_.resize(image.tensor().size(0));
  for (size_t c = 0; c < channels_.size(); ++c) {
    const std::span<const float> values = image.subspan(c * voxels, voxels);
    const Units units = units_of(values);
    channels_[c].with_air += units == Units::kHounsfield ? 1 : 0;
    channels_[c].in_other_units += units == Units::kOther ? 1 : 0;
    int64_t seen = 0;
    for (size_t i = 0; i < voxels; ++i) {
      if (is_labelled(layers[i]) && seen++ % stride == 0)
        channels_[c].labelled.push_back(values[i]);
    }
  }
}

void VolumeStatistics::describe(const tk::NodeWriter& statistics) const {
  for (size_t i = 0; i < 3 && !spacings_[0].empty(); ++i) {
    // To the precision of a float, in which most headers hold it.
    const double median = quantile(spacings_[2 - i], 0.5);
    const double unit = std::pow(10, 5 - std::floor(std::log10(median)));
    statistics["spacing"].append().assign(std::round(median * unit) / unit);
  }
  for (size_t c = 0; c < channels_.size(); ++c) {
    describe_channel(channels_[c], c < modalities_.size() ? lowercase(modalities_[c]) : "",
                     statistics["intensity"].append());
  }
}

void VolumeStatistics::describe_channel(const Channel& channel, const std::string& modality,
                                        const tk::NodeWriter& choice) const {
  const bool is_ct = modality.empty() ? channel.with_air * 2 > count_ : modality == "ct";
  choice.set("method", modality == "nonorm" ? "none" : is_ct ? "window" : "zscore");
  if (const std::string known = is_ct ? "CT" : modality_named(modality); !known.empty())
    choice.set("modality", known);
  if (!is_ct) return;
  if (channel.with_air * 2 > count_) choice.set("hounsfield", true);
  if (channel.in_other_units * 2 > count_) choice.set("hounsfield", false);
  const float low = channel.labelled.empty() ? -1000 : quantile(channel.labelled, kTail);
  const float high = channel.labelled.empty() ? 1000 : quantile(channel.labelled, 1 - kTail);
  choice.set("window", std::vector{std::floor(low) - 1, std::ceil(high) + 1});
  const auto [mean, deviation] = mean_and_deviation(channel.labelled);
  choice.set("mean", mean);
  choice.set("std", deviation > 0 ? deviation : (high - low) / 2 + 1);
}

}  // namespace common
