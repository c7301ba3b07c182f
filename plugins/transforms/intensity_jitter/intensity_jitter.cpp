// nnU-Net's changes of intensity, in its order and with its ranges.
#include <cmath>
#include <random>

#include "common/volumes/regrid.hpp"
#include "toolkit/sdk.hpp"

namespace {

using common::Extent;
using Channel = std::span<float>;

/// For each index of an axis, the indices that it is mixed from, with their weights.
using Mixture = std::vector<std::vector<std::pair<int64_t, float>>>;

void mix_along(Channel values, const Extent& extent, size_t axis, const Mixture& mixture) {
  const int64_t inner = axis == 0 ? 1 : axis == 1 ? extent[0] : extent[0] * extent[1];
  const int64_t block = inner * extent[axis];
  std::vector<float> former(block);
  for (float* start = values.data(); start != values.data() + values.size(); start += block) {
    std::copy_n(start, block, former.begin());
    std::fill_n(start, block, 0.0F);
    for (int64_t index = 0; index < extent[axis]; ++index) {
      for (const auto& [from, weight] : mixture[index]) {
        for (int64_t i = 0; i < inner; ++i)
          start[index * inner + i] += weight * former[from * inner + i];
      }
    }
  }
}

Mixture gaussian(int64_t size, double sigma) {
  const int64_t radius = std::llround(3 * sigma);
  const auto weight = [&](int64_t d) {
    return std::exp(-0.5 * std::pow(static_cast<double>(d) / sigma, 2));
  };
  double total = 0;
  for (int64_t d = -radius; d <= radius; ++d) total += weight(d);
  Mixture mixture(size);
  for (int64_t index = 0; index < size; ++index) {
    for (int64_t d = -radius; d <= radius; ++d)
      mixture[index].emplace_back(std::clamp<int64_t>(index + d, 0, size - 1), weight(d) / total);
  }
  return mixture;
}

/// Down to the nearest voxels, and linearly up again.
Mixture coarsening(int64_t size, double factor) {
  const double few = std::max(1.0, std::round(static_cast<double>(size) * factor));
  const double step = static_cast<double>(size) / few;
  const auto picked = [&](double coarse) {
    return static_cast<int64_t>((std::min(coarse, few - 1) + 0.5) * step);
  };
  Mixture mixture(size);
  for (int64_t index = 0; index < size; ++index) {
    const double position = std::max((static_cast<double>(index) + 0.5) / step - 0.5, 0.0);
    const double lower = std::floor(position);
    mixture[index].emplace_back(picked(lower), 1 - (position - lower));
    mixture[index].emplace_back(picked(lower + 1), position - lower);
  }
  return mixture;
}

std::array<float, 2> mean_and_deviation(Channel values) {
  double sum = 0;
  double squares = 0;
  for (const double value : values) {
    sum += value;
    squares += value * value;
  }
  const auto count = static_cast<double>(values.size());
  const double variance = std::max(squares / count - std::pow(sum / count, 2), 1e-14);
  return {static_cast<float>(sum / count), static_cast<float>(std::sqrt(variance))};
}

void stretch_contrast(Channel values, float factor) {
  const float mean = mean_and_deviation(values)[0];
  const auto [low, high] = std::ranges::minmax(values);
  for (float& value : values) value = std::clamp((value - mean) * factor + mean, low, high);
}

/// Keeps the mean and the deviation.
void apply_gamma(Channel values, float gamma, bool from_top) {
  const auto [low, high] = std::ranges::minmax(values);
  if (!(high > low)) return;
  const auto [mean, deviation] = mean_and_deviation(values);
  for (float& value : values) {
    const float bent = std::pow((from_top ? high - value : value - low) / (high - low), gamma);
    value = from_top ? -bent : bent;
  }
  const auto [new_mean, new_deviation] = mean_and_deviation(values);
  for (float& value : values) value = (value - new_mean) / new_deviation * deviation + mean;
}

/// As often below 1 as above.
float around_one(tk::Random& random, double low, double high) {
  return static_cast<float>(random.chance(0.5) ? random.uniform(low, 1) : random.uniform(1, high));
}

class IntensityJitter {
 public:
  explicit IntensityJitter(const tk::Setup& setup)
      : noise_(setup.options["noise"].as<double>()),
        blur_(setup.options["blur"].as<double>()),
        brightness_(setup.options["brightness"].as<double>()),
        contrast_(setup.options["contrast"].as<double>()),
        low_resolution_(setup.options["low_resolution"].as<double>()),
        gamma_(setup.options["gamma"].as<double>()),
        keeps_zeros_(setup.options["keep_zeros"].as<bool>()) {}

  void apply(tk::Record sample, const tk::Sink& emit) const {
    for (tk::Field& field : sample.fields()) {
      if (field.role != TK_ROLE_IMAGE) continue;
      const auto former = field.tensor.values<float>();
      const auto values = tk::Tensor::create<float>(field.tensor.shape());
      std::ranges::copy(former, values.begin());
      jitter(values, common::world_of(sample).value_or(common::Matrix()).spacing());
      for (size_t i = 0; keeps_zeros_ && i < values.size(); ++i) {
        if (former[i] == 0) values[i] = 0;
      }
      field.tensor = values.tensor();
      sample.set(field);
    }
    emit(sample);
  }

 private:
  void jitter(const tk::Values<float>& image, const common::Point& spacing) const {
    const Extent extent = common::extent_of(image.tensor());
    const auto voxels = static_cast<size_t>(common::voxel_count(extent));
    tk::Random random;
    const auto sometimes = [&](double chance, const auto& change) {
      if (!random.chance(chance)) return;
      for (size_t first = 0; first < image.size(); first += voxels)
        change(image.subspan(first, voxels));
    };
    sometimes(noise_, [&](Channel values) {
      const double deviation = random.uniform(0, 0.1);
      tk::BasicRandom<std::mt19937_64> quick(std::mt19937_64(random.below(INT64_MAX)));
      for (float& value : values) value += static_cast<float>(quick.normal(0, deviation));
    });
    sometimes(blur_, [&](Channel values) {
      if (random.chance(0.5)) return;
      for (size_t axis = 0; axis < 3; ++axis)
        mix_along(values, extent, axis, gaussian(extent[axis], random.uniform(0.5, 1)));
    });
    sometimes(brightness_, [&](Channel values) {
      const float factor = around_one(random, 0.75, 1.25);
      for (float& value : values) value *= factor;
    });
    sometimes(contrast_,
              [&](Channel values) { stretch_contrast(values, around_one(random, 0.75, 1.25)); });
    sometimes(low_resolution_, [&](Channel values) {
      if (random.chance(0.5)) return;
      const double factor = random.uniform(0.5, 1);
      for (size_t axis = 0; axis < 3; ++axis) {
        if (spacing[axis] <= 3 * std::ranges::min(spacing))
          mix_along(values, extent, axis, coarsening(extent[axis], factor));
      }
    });
    for (const bool from_top : {true, false}) {
      sometimes(from_top ? gamma_ / 3 : gamma_, [&](Channel values) {
        apply_gamma(values, around_one(random, 0.7, 1.5), from_top);
      });
    }
  }

  double noise_;
  double blur_;
  double brightness_;
  double contrast_;
  double low_resolution_;
  double gamma_;
  bool keeps_zeros_;
};

}  // namespace

TK_PLUGIN(tk::transform<IntensityJitter>("intensity_jitter"))
