#include "host/infer/windows.hpp"

#include <cmath>

#include <ATen/ops/constant_pad_nd.h>
#include <c10/util/accumulate.h>

#include "host/base/error.hpp"
#include "host/base/rounding.hpp"
#include "host/infer/blend.hpp"
#include "host/infer/slabs.hpp"
#include "host/recipe/training_crop.hpp"

namespace toolkit {
namespace {

/// A view of [channels, spatial...].
at::Tensor box_of(at::Tensor dense, const Sizes& corner, const Sizes& sizes) {
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis)
    dense = dense.narrow(axis + 1, corner[axis], sizes[axis]);
  return dense;
}

Sizes window_starts(int64_t size, int64_t window, const Sliding& sliding) {
  const double step = std::max(1.0, static_cast<double>(window) * (1 - sliding.overlap));
  const auto room = static_cast<double>(size - window);
  const auto gaps =
      static_cast<int64_t>(std::ceil(room / (sliding.spreads ? step : std::floor(step))));
  Sizes starts;
  for (int64_t i = 0; i < gaps; ++i) {
    const double gap = sliding.spreads ? room / static_cast<double>(gaps) : std::floor(step);
    starts.push_back(std::llrint(gap * static_cast<double>(i)));
  }
  starts.push_back(size - window);
  return starts;
}

/// The corners of the windows of the layer that begins with that plane.
std::vector<Sizes> layer_corners(int64_t plane, const Sizes& sizes, const Sliding& sliding) {
  std::vector<Sizes> corners{{plane}};
  for (size_t axis = 1; axis < sizes.size(); ++axis) {
    std::vector<Sizes> longer;
    for (const Sizes& corner : corners) {
      for (const int64_t start : window_starts(sizes[axis], sliding.window[axis], sliding))
        longer.emplace_back(corner).push_back(start);
    }
    corners = std::move(longer);
  }
  return corners;
}

template <class Change>
Record with_dense_fields(Record record, const Change& change) {
  for (Field& field : record.fields) {
    if (is_dense(field)) field.tensor = change(field.tensor);
  }
  return record;
}

/// For a sample that is nowhere smaller than a window. Hands on each slab of means, with the number
/// of its first plane.
void slide_within(const Record& sample, const Sliding& sliding,
                  const std::function<void(Record, int64_t)>& take) {
  const Sizes sizes = spatial_sizes(sample.image()->tensor);
  const Sizes layers = window_starts(sizes[0], sliding.window[0], sliding);
  const int64_t count =
      std::ssize(layers) * std::ssize(layer_corners(0, sizes, sliding)) * sliding.passes;
  Blend blend(sizes, sliding);
  int64_t index = 0;
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    for (const Sizes& corner : layer_corners(layers[layer], sizes, sliding)) {
      const Record window = with_dense_fields(
          sample, [&](const at::Tensor& dense) { return box_of(dense, corner, sliding.window); });
      for (int64_t pass = 0; pass < sliding.passes; ++pass)
        blend.add(corner, sliding.forward(window, index++, count));
    }
    const int64_t end = layer + 1 < layers.size() ? layers[layer + 1] : sizes[0];
    for (int64_t first = layers[layer]; first < end;) {
      Record means = blend.take(first, end - first);
      const int64_t planes = means.fields.at(0).tensor.size(1);
      take(std::move(means), std::exchange(first, first + planes));
    }
  }
}

}  // namespace

WindowPolicy::WindowPolicy(const Recipe& recipe, const Json& description)
    : window_(recipe.get<Sizes>("eval.window")),
      crop_(training_crop(recipe)),
      input_size_(recipe.get<Sizes>("input_size")),
      overlap_(recipe.get<double>("eval.overlap")),
      whole_limit_(recipe.get<int64_t>("eval.whole_limit")),
      spreads_(recipe.get<bool>("eval.spread_windows")),
      multiples_(size_multiples(description)) {
  for (size_t axis = 0; !window_.empty() && axis < std::max(window_.size(), multiples_.size());
       ++axis) {
    const int64_t side = window_[axis % window_.size()];
    if (side % multiple_of(axis) == 0) continue;
    throw InputError("eval.window: this network takes multiples of {}, and {} is none; use {}",
                     multiple_of(axis), side, round_up(side, multiple_of(axis)));
  }
}

Sizes WindowPolicy::window_for(const Record& sample) const {
  if (sample.image() == nullptr) return {};
  Sizes sizes = spatial_sizes(sample.image()->tensor);
  if (window_.size() == 1) return Sizes(sizes.size(), window_[0]);
  if (!window_.empty() && window_.size() != sizes.size()) {
    throw InputError("eval.window has {} sizes, but {} has {} axes", window_.size(),
                     sample.text("name"), sizes.size());
  }
  if (!window_.empty()) return window_;
  if (Sizes crop = crop_for(sizes); !crop.empty()) return crop;
  if (whole_limit_ == 0 || c10::multiply_integers(sizes) <= whole_limit_) return {};
  const int64_t side = sizes.size() > 2 ? 128 : 1024;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    sizes[axis] = round_up(std::min(sizes[axis], side), multiple_of(axis));
  return sizes;
}

Sizes WindowPolicy::crop_for(const Sizes& sizes) const {
  const auto for_each_axis = [&](const Sizes& given) {
    return given.size() == 1 ? Sizes(sizes.size(), given[0]) : given;
  };
  Sizes crop = for_each_axis(crop_);
  if (crop.size() != sizes.size() || sizes == for_each_axis(input_size_)) return {};
  for (size_t axis = 0; axis < crop.size(); ++axis)
    crop[axis] = round_up(crop[axis] > 0 ? crop[axis] : sizes[axis], multiple_of(axis));
  return crop == sizes ? Sizes() : crop;
}

Record slide_windows(const Record& sample, const Sliding& sliding) {
  const Sizes sizes = spatial_sizes(sample.image()->tensor);
  Sizes before;
  Sizes padding;  // From the last axis.
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const int64_t extra = std::max<int64_t>(0, sliding.window[axis] - sizes[axis]);
    before.push_back(extra / 2);
    padding.insert(padding.begin(), {extra / 2, extra - extra / 2});
  }
  const Record padded = with_dense_fields(sample, [&](const at::Tensor& dense) {
    return c10::sum_integers(padding) == 0 ? dense : at::constant_pad_nd(dense, padding);
  });
  SlabJoiner joiner(sliding.decoded_planes > 0 ? sliding.decoded_planes : sizes[0]);
  slide_within(padded, sliding, [&](Record means, int64_t first) {
    Sizes corner = before;
    Sizes kept = sizes;
    corner[0] = std::max<int64_t>(before[0] - first, 0);
    kept[0] = std::min(means.fields[0].tensor.size(1), before[0] + sizes[0] - first) - corner[0];
    if (kept[0] <= 0) return;
    for (Field& field : means.fields) field.tensor = box_of(field.tensor, corner, kept);
    joiner.append(sliding.decode(means));
  });
  return joiner.whole();
}

}  // namespace toolkit
