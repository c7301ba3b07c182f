#include "host/infer/blend.hpp"

#include <ATen/ops/arange.h>
#include <ATen/ops/ones.h>
#include <c10/util/accumulate.h>

#include "host/base/error.hpp"
#include "host/infer/slabs.hpp"
#include "host/ops/device.hpp"

namespace toolkit {
namespace {

constexpr double kSigmaPerSide = 0.125;
/// MONAI's floor, and the least that nnU-Net's float16 holds below its peak of 10.
constexpr double kLeastWeight = 1e-3;
constexpr double kLeastSpreadWeight = 6e-9;

/// [1, window...]
at::Tensor gaussian_weights(const Sliding& sliding) {
  at::Tensor weights = at::ones({1});
  for (const int64_t side : sliding.window) {
    const auto length = static_cast<double>(side);
    const double center = sliding.spreads ? std::floor(length / 2) : (length - 1) / 2;
    const at::Tensor x = at::arange(side, at::kFloat).sub(center).div(kSigmaPerSide * length);
    weights = weights.unsqueeze(-1).mul(x.square().mul(-0.5).exp());
  }
  return weights.clamp_min(sliding.spreads ? kLeastSpreadWeight : kLeastWeight);
}

}  // namespace

Blend::Blend(Sizes sizes, const Sliding& sliding)
    : sizes_(std::move(sizes)),
      window_(sliding.window),
      most_resident_bytes_(sliding.most_resident_bytes),
      weights_(gaussian_weights(sliding)) {
  sizes_[0] = window_[0];
}

void Blend::add(const Sizes& corner, const Record& outputs) {
  for (const Field& field : outputs.fields) {
    if (field.tensor.dim() > 0 && spatial_sizes(field.tensor) == window_) continue;
    throw InputError(
        "sliding windows need outputs of their input's size, and this model's '{}' is {}; leave "
        "out --window, and for a network that was trained on crops add --set "
        "eval.crop_transform=none",
        field.name, c10::str(field.tensor.sizes()));
  }
  if (!total_weight_.defined()) begin(outputs);
  for (int64_t done = 0, run = 0; done < window_[0]; done += run) {
    run = run_from(corner[0] + done, window_[0] - done);
    const auto place_in = [&](const at::Tensor& sums) {
      at::Tensor box = sums.narrow(1, (corner[0] + done) % window_[0], run);
      for (int64_t axis = 1; axis < std::ssize(window_); ++axis)
        box = box.narrow(axis + 1, corner[axis], window_[axis]);
      return box;
    };
    const at::Tensor weights = weights_.narrow(1, done, run);
    for (const Field& field : outputs.fields) {
      const at::Tensor values = field.tensor.narrow(1, done, run).to(weights_.device());
      release(place_in(sums_.find(field.name)->tensor).addcmul_(values, weights));
    }
    release(place_in(total_weight_).add_(weights));
  }
}

Record Blend::take(int64_t first, int64_t most) {
  const int64_t run = run_from(first, std::min(most, planes_per_slab_));
  const at::Tensor total = total_weight_.narrow(1, first % window_[0], run);
  Record means = sums_;
  for (Field& field : means.fields) {
    const at::Tensor sums = field.tensor.narrow(1, first % window_[0], run);
    field.tensor = sums.div(total);
    release(sums.zero_());
  }
  release(total.zero_());
  return means;
}

/// The sums are kept where the outputs are, if there is room for them beside the network.
void Blend::begin(const Record& outputs) {
  const at::Device device = outputs.fields.at(0).tensor.device();
  int64_t channels = 1;
  for (const Field& field : outputs.fields) channels += field.tensor.size(0);
  const int64_t numbers = channels * c10::multiply_integers(sizes_);
  const int64_t bytes = numbers * int64_t{sizeof(float)};
  planes_per_slab_ = std::max<int64_t>(1, kNumbersPerSlab * window_[0] / numbers);
  if (!device.is_cpu() && has_room_for(1.2, device, bytes)) {
    weights_ = weights_.to(device);
  } else if (bytes > most_resident_bytes_) {
    file_.emplace();
  }
  for (Field field : outputs.fields) {
    field.tensor = zeros(field.tensor.size(0));
    sums_.set(field);
  }
  total_weight_ = zeros(1);
}

at::Tensor Blend::zeros(int64_t channels) {
  Sizes shape = sizes_;
  shape.push_back(channels);
  const at::Tensor mapped = file_ ? file_->zeros(shape, at::kFloat) : at::Tensor();
  if (mapped.defined()) mapped_.push_back(mapped.storage().data());
  return (mapped.defined() ? mapped : weights_.new_zeros(shape)).movedim(-1, 0);
}

int64_t Blend::run_from(int64_t first, int64_t most) const {
  return std::min({most, window_[0] - first % window_[0], file_ ? planes_per_slab_ : most});
}

void Blend::release(const at::Tensor& planes) const {
  if (file_ && std::ranges::count(mapped_, planes.storage().data()) != 0)
    ScratchFile::page_out(planes);
}

}  // namespace toolkit
