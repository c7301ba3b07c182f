#include "host/infer/logit_resampler.hpp"

#include <cmath>

#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/tensor.h>

#include "host/base/error.hpp"
#include "host/infer/slabs.hpp"

namespace toolkit {
namespace {

constexpr double kRoundingSlack = 1e-6;

}  // namespace

std::optional<LogitResampler> LogitResampler::between(const Record& sample, const Record& source) {
  if (sample.image() == nullptr || source.image() == nullptr) return std::nullopt;
  LogitResampler made;
  made.sample_sizes_ = spatial_sizes(sample.image()->tensor);
  made.source_sizes_ = spatial_sizes(source.image()->tensor);
  const int64_t rank = std::ssize(made.sample_sizes_);
  const Field* given = sample.find("to_source");
  const at::Tensor matrix =
      given != nullptr ? given->tensor.to(at::kDouble) : at::eye(rank + 1, at::kDouble);
  if (std::ssize(made.source_sizes_) != rank ||
      matrix.sizes() != at::IntArrayRef{rank + 1, rank + 1})
    return std::nullopt;
  const Field* nearest = sample.find("nearest_axis");

  // The matrix has its axes in the reverse of a tensor's order.
  for (int64_t column = rank - 1; column >= 0; --column) {
    const at::Tensor rows =
        matrix.slice(0, 0, rank).select(1, column).abs().gt(kRoundingSlack).nonzero();
    if (rows.numel() != 1) return std::nullopt;
    const auto row = rows.item<int64_t>();
    const auto scale = matrix[row][column].item<double>();
    const auto shift = matrix[row][rank].item<double>();
    const bool is_nearest = nearest != nullptr && nearest->tensor.item<int64_t>() == row;
    const int64_t size = made.sample_sizes_[rank - 1 - column];
    const int64_t source_size = made.source_sizes_[rank - 1 - row];
    Axis& axis = made.axes_.emplace_back();
    axis.source_axis = rank - 1 - row;
    axis.locate(size, source_size, scale, shift, is_nearest);
    if (axis.lower.empty()) return std::nullopt;
  }
  return made;
}

void LogitResampler::Axis::locate(int64_t length, int64_t source_length, double scale, double shift,
                                  bool is_nearest) {
  is_reversed = scale < 0;
  for (int64_t i = 0; i < source_length; ++i) {
    const int64_t index = is_reversed ? source_length - 1 - i : i;
    const double position = (static_cast<double>(index) + 0.5 - shift) / scale;
    if (position < 0 || position >= static_cast<double>(length)) continue;
    if (lower.empty() || is_reversed) first = index;
    const double centered =
        std::clamp(is_nearest ? std::floor(position + kRoundingSlack) : position - 0.5, 0.0,
                   static_cast<double>(length - 1));
    const auto below = static_cast<int64_t>(centered + kRoundingSlack);
    const double past = centered - static_cast<double>(below);
    lower.push_back(below);
    upper.push_back(past > kRoundingSlack ? below + 1 : below);
    share.push_back(static_cast<float>(past));
  }
}

at::Tensor LogitResampler::Axis::sample(const at::Tensor& values, int64_t dimension, int64_t begin,
                                        int64_t end, int64_t origin) const {
  const auto part_of = [&](const auto& all) {
    return at::tensor(at::ArrayRef(all).slice(begin, end - begin));
  };
  const auto at_indices = [&](const std::vector<int64_t>& indices) {
    return values.index_select(dimension, part_of(indices).sub(origin).to(values.device()));
  };
  if (lower == upper) {
    const bool is_run = std::ranges::adjacent_find(
                            lower, [](int64_t a, int64_t b) { return b != a + 1; }) == lower.end();
    return is_run ? values.narrow(dimension, lower[begin] - origin, end - begin)
                  : at_indices(lower);
  }
  std::vector<int64_t> shape(values.dim() - dimension, 1);
  shape[0] = -1;
  return at_indices(lower).lerp_(at_indices(upper), part_of(share).view(shape).to(values.device()));
}

Record LogitResampler::decode(const Record& slab, const Decode& decode) {
  Record known = slab;
  int64_t channels = 0;
  for (Field& field : known.fields) {
    if (field.tensor.dim() != std::ssize(axes_) + 1 ||
        field.tensor.sizes().slice(2) != at::IntArrayRef(sample_sizes_).slice(1)) {
      throw InputError("eval.resample_logits needs outputs of their input's size, and '{}' is {}",
                       field.name, c10::str(field.tensor.sizes()));
    }
    channels += field.tensor.size(0);
    field.tensor = field.tensor.movedim(0, -1);
    const Field* last = held_.find(field.name);
    field.tensor =
        last != nullptr ? at::cat({last->tensor, field.tensor}) : field.tensor.contiguous();
  }
  const int64_t origin = std::max<int64_t>(came_ - 1, 0);
  came_ += slab.fields.at(0).tensor.size(1);

  int64_t numbers_a_plane = channels;
  for (const Axis& axis : std::span(axes_).subspan(1)) numbers_a_plane *= axis.size();
  const int64_t at_once = std::max<int64_t>(1, kNumbersPerSlab / numbers_a_plane);
  const int64_t ready = std::ranges::lower_bound(axes_[0].upper, came_) - axes_[0].upper.begin();
  SlabJoiner joiner(ready - done_);
  while (done_ < ready) {
    const int64_t end = std::min(done_ + at_once, ready);
    Record outputs = known;
    for (Field& field : outputs.fields) {
      field.tensor = axes_[0].sample(field.tensor, 0, done_, end, origin);
      // The innermost axis is the slowest to gather along, so it goes while the others are small.
      for (int64_t a = std::ssize(axes_) - 1; a > 0; --a)
        field.tensor = axes_[a].sample(field.tensor, a, 0, axes_[a].size(), 0);
      field.tensor = field.tensor.movedim(-1, 0);
    }
    joiner.append(decode(outputs));
    done_ = end;
  }
  held_ = std::move(known);
  for (Field& field : held_.fields) field.tensor = field.tensor.slice(0, -1).clone();
  return joiner.whole();
}

Record LogitResampler::to_source(Record joined) const {
  for (Field& field : joined.fields) {
    std::vector<int64_t> shape = source_sizes_;
    shape.insert(shape.begin(), field.tensor.size(0));
    std::vector<int64_t> order(shape.size(), 0);
    std::vector<int64_t> reversed;
    for (int64_t a = 0; a < std::ssize(axes_); ++a) {
      order[axes_[a].source_axis + 1] = a + 1;
      if (axes_[a].is_reversed) reversed.push_back(a + 1);
    }
    const at::Tensor turned =
        (reversed.empty() ? field.tensor : field.tensor.flip(reversed)).permute(order);
    if (turned.sizes() == at::IntArrayRef(shape)) {
      field.tensor = turned.contiguous();
      continue;
    }
    at::Tensor box = field.tensor = turned.new_zeros(shape);
    for (const Axis& axis : axes_) box = box.narrow(axis.source_axis + 1, axis.first, axis.size());
    box.copy_(turned);
  }
  return joined;
}

}  // namespace toolkit
