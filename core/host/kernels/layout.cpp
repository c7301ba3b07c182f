#include "host/kernels/layout.hpp"

#include <atomic>

#include <ATen/ops/empty.h>

namespace toolkit::kernels {
namespace {

std::atomic<bool>& allowance() {
  static std::atomic<bool> allowed = true;
  return allowed;
}

at::MemoryFormat channels_last(size_t rank) {
  return rank == 4 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::ChannelsLast3d;
}

}  // namespace

void allow_own_kernels(bool allowed) { allowance() = allowed; }

bool own_kernels_in_use() { return allowance() && best_simd() != nullptr; }

bool is_plain_float(const at::Tensor& tensor) {
  return tensor.defined() && tensor.is_cpu() && tensor.scalar_type() == at::kFloat &&
         tensor.layout() == at::kStrided && tensor.numel() > 0;
}

bool is_float_batch(const at::Tensor& tensor) {
  return is_plain_float(tensor) && (tensor.dim() == 4 || tensor.dim() == 5);
}

int64_t pixel_pitch(const at::Tensor& tensor) {
  const int64_t channels = tensor.size(1);
  if (channels > 1 && tensor.stride(1) != 1) return 0;
  int64_t pitch = channels;
  int64_t pixels = 1;
  for (int64_t axis = tensor.dim() - 1; axis >= 0; --axis) {
    if (axis == 1 || tensor.size(axis) == 1) continue;
    if (pixels == 1) pitch = tensor.stride(axis);
    if (tensor.stride(axis) != pixels * pitch) return 0;
    pixels *= tensor.size(axis);
  }
  return pitch >= channels ? pitch : 0;
}

at::Tensor without_gaps(const at::Tensor& tensor) {
  return pixel_pitch(tensor) == tensor.size(1) ? tensor
                                               : tensor.contiguous(channels_last(tensor.dim()));
}

at::Tensor with_channels_last(const at::Tensor& tensor) {
  if (!tensor.defined() || pixel_pitch(tensor) > 0) return tensor;
  return tensor.contiguous(channels_last(tensor.dim()));
}

at::Tensor empty_channels_last(at::IntArrayRef sizes) {
  return at::empty(sizes, at::TensorOptions(at::kFloat), channels_last(sizes.size()));
}

Grid shape_of(const at::Tensor& tensor) {
  return {.rows = {},
          .batch = tensor.size(0),
          .size = to_triple(tensor.sizes().slice(2), 1),
          .channels = tensor.size(1)};
}

Grid grid_of(const at::Tensor& tensor) {
  Grid grid = shape_of(tensor);
  grid.rows = {tensor.data_ptr<float>(), pixel_pitch(tensor)};
  return grid;
}

ConstRows rows_of(const at::Tensor& tensor) {
  return tensor.defined() ? grid_of(tensor).rows.read_only() : ConstRows{};
}

Triple to_triple(at::IntArrayRef values, int64_t depth) {
  return {values.size() == 3 ? values[0] : depth, values[values.size() - 2], values.back()};
}

}  // namespace toolkit::kernels
