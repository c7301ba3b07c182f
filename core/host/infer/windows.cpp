#include "host/infer/windows.hpp"

#include <ATen/ops/arange.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/ones.h>
#include <c10/util/accumulate.h>

#include "host/base/error.hpp"
#include "host/base/rounding.hpp"
#include "host/ops/device.hpp"
#include "host/recipe/training_crop.hpp"

namespace toolkit {
namespace {

/// The weights are MONAI's.
constexpr double kSigmaPerSide = 0.125;
constexpr double kLeastWeight = 1e-3;
constexpr int64_t kPixelsPerDecode = int64_t{1} << 21;

Sizes spatial_sizes(const at::Tensor& dense) { return dense.sizes().slice(1).vec(); }

/// [1, window...]
at::Tensor gaussian_weights(const Sizes& window) {
  at::Tensor weights = at::ones({1});
  for (const int64_t side : window) {
    const auto length = static_cast<double>(side);
    const at::Tensor x =
        at::arange(side, at::kFloat).sub((length - 1) / 2).div(kSigmaPerSide * length);
    weights = weights.unsqueeze(-1).mul(x.square().mul(-0.5).exp());
  }
  return weights.clamp_min(kLeastWeight);
}

/// A view of [channels, spatial...].
at::Tensor box_of(at::Tensor dense, const Sizes& corner, const Sizes& sizes) {
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis)
    dense = dense.narrow(axis + 1, corner[axis], sizes[axis]);
  return dense;
}

/// The corners of the windows of one layer, with 0 on the first axis.
std::vector<Sizes> layer_corners(const Sizes& sizes, const Sliding& sliding) {
  std::vector<Sizes> corners{{0}};
  for (size_t axis = 1; axis < sizes.size(); ++axis) {
    std::vector<Sizes> longer;
    for (const Sizes& corner : corners) {
      for (const int64_t start : window_starts(sizes[axis], sliding.window[axis], sliding.overlap))
        longer.emplace_back(corner).push_back(start);
    }
    corners = std::move(longer);
  }
  return corners;
}

/// Weighted sums of outputs over the planes that one layer of windows covers.
class Blend {
 public:
  Blend(const Sizes& sizes, const Sizes& window)
      : sizes_(sizes), window_(window), weights_(gaussian_weights(window)) {
    sizes_[0] = window[0];
  }

  void add(const Sizes& corner, const Record& outputs) {
    if (!total_weight_.defined()) begin(outputs);
    for (Field field : outputs.fields) {
      const at::Tensor values = field.tensor.to(weights_.device());
      if (values.dim() == 0 || spatial_sizes(values) != window_) {
        throw InputError(
            "sliding windows need outputs of their input's size, and this model's '{}' is {}; "
            "leave out --window, and for a network that was trained on crops add --set "
            "eval.crop_transform=none",
            field.name, c10::str(values.sizes()));
      }
      if (sums_.find(field.name) == nullptr) {
        field.tensor = zeros(values.size(0));
        sums_.set(field);
      }
      box_of(sums_.find(field.name)->tensor, corner, window_).addcmul_(values, weights_);
    }
    box_of(total_weight_, corner, window_).add_(weights_);
  }

  Record means(int64_t first, int64_t planes) const {
    Record outputs = sums_;
    for (Field& field : outputs.fields)
      field.tensor =
          field.tensor.narrow(1, first, planes).div(total_weight_.narrow(1, first, planes));
    return outputs;
  }

  /// Drops the first planes, and makes room for as many new ones.
  void advance(int64_t planes) {
    const auto shift = [&](const at::Tensor& sums) {
      const int64_t kept = window_[0] - planes;
      for (int64_t i = 0; i < kept; ++i) sums.select(1, i).copy_(sums.select(1, i + planes));
      sums.narrow(1, kept, planes).zero_();
    };
    shift(total_weight_);
    for (const Field& field : sums_.fields) shift(field.tensor);
  }

 private:
  /// The sums are kept where the outputs are, if there is room for them beside the network.
  void begin(const Record& outputs) {
    const at::Device device = outputs.fields.at(0).tensor.device();
    const int64_t bytes_a_pixel = outputs.bytes() / weights_.numel() + int64_t{sizeof(float)};
    if (!device.is_cpu() &&
        has_room_for(1.2, device, bytes_a_pixel * c10::multiply_integers(sizes_))) {
      weights_ = weights_.to(device);
    }
    total_weight_ = zeros(1);
  }

  at::Tensor zeros(int64_t channels) const {
    Sizes shape = sizes_;
    shape.insert(shape.begin(), channels);
    return weights_.new_zeros(shape);
  }

  Sizes sizes_;
  Sizes window_;
  at::Tensor weights_;
  at::Tensor total_weight_;
  Record sums_;
};

void place_slab(Record& whole, const Record& slab, int64_t first, int64_t depth) {
  for (Field field : slab.fields) {
    if (field.tensor.dim() < 3)
      throw InputError("sliding windows cannot predict '{}'; leave out --window", field.name);
    const at::Tensor values = field.tensor;
    if (whole.find(field.name) == nullptr) {
      Sizes shape = values.sizes().vec();
      shape.at(1) = depth;
      field.tensor = values.new_empty(shape, values.options().device(at::kCPU));
      whole.set(field);
    }
    whole.find(field.name)->tensor.narrow(1, first, values.size(1)).copy_(values);
  }
}

template <class Change>
Record with_dense_fields(Record record, const Change& change) {
  for (Field& field : record.fields) {
    if (is_dense(field)) field.tensor = change(field.tensor);
  }
  return record;
}

/// For a sample that is nowhere smaller than a window.
Record slide_within(const Record& sample, const Sliding& sliding) {
  const Sizes sizes = spatial_sizes(sample.image()->tensor);
  const Sizes layers = window_starts(sizes[0], sliding.window[0], sliding.overlap);
  const std::vector<Sizes> corners = layer_corners(sizes, sliding);
  const int64_t per_decode =
      std::max<int64_t>(1, kPixelsPerDecode * sizes[0] / c10::multiply_integers(sizes));
  Blend blend(sizes, sliding.window);
  Record prediction;
  int64_t index = 0;
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    for (const Sizes& corner : corners) {
      const Record window = with_dense_fields(sample, [&](const at::Tensor& dense) {
        return box_of(dense.slice(1, layers[layer]), corner, sliding.window);
      });
      blend.add(corner, sliding.forward(window, index++, std::ssize(layers) * std::ssize(corners)));
    }
    const int64_t done = (layer + 1 < layers.size() ? layers[layer + 1] : sizes[0]) - layers[layer];
    for (int64_t first = 0; first < done; first += per_decode) {
      place_slab(prediction, sliding.decode(blend.means(first, std::min(per_decode, done - first))),
                 layers[layer] + first, sizes[0]);
    }
    blend.advance(done);
  }
  return prediction;
}

}  // namespace

WindowPolicy::WindowPolicy(const Recipe& recipe, const Json& description)
    : window_(recipe.get<Sizes>("eval.window")),
      crop_(training_crop(recipe)),
      input_size_(recipe.get<Sizes>("input_size")),
      overlap_(recipe.get<double>("eval.overlap")),
      whole_limit_(recipe.get<int64_t>("eval.whole_limit")),
      multiple_(std::max(1, description.value("size_multiple", 1))) {
  for (const int64_t side : window_) {
    if (side % multiple_ == 0) continue;
    throw InputError("eval.window: this network takes multiples of {}, and {} is none; use {}",
                     multiple_, side, round_up(side, multiple_));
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
  for (int64_t& size : sizes) size = round_up(std::min(size, side), multiple_);
  return sizes;
}

Sizes WindowPolicy::crop_for(const Sizes& sizes) const {
  const auto for_each_axis = [&](const Sizes& given) {
    return given.size() == 1 ? Sizes(sizes.size(), given[0]) : given;
  };
  Sizes crop = for_each_axis(crop_);
  if (crop.size() != sizes.size() || sizes == for_each_axis(input_size_)) return {};
  for (size_t axis = 0; axis < crop.size(); ++axis)
    crop[axis] = round_up(crop[axis] > 0 ? crop[axis] : sizes[axis], multiple_);
  return crop == sizes ? Sizes() : crop;
}

Sizes window_starts(int64_t size, int64_t window, double overlap) {
  const auto step =
      std::max<int64_t>(1, static_cast<int64_t>(static_cast<double>(window) * (1 - overlap)));
  Sizes starts;
  for (int64_t start = 0; start + window < size; start += step) starts.push_back(start);
  starts.push_back(size - window);
  return starts;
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
  if (c10::sum_integers(padding) == 0) return slide_within(sample, sliding);
  Record prediction = slide_within(
      with_dense_fields(
          sample, [&](const at::Tensor& dense) { return at::constant_pad_nd(dense, padding); }),
      sliding);
  for (Field& field : prediction.fields) field.tensor = box_of(field.tensor, before, sizes);
  return prediction;
}

}  // namespace toolkit
