#include "batch_decoding.hpp"

#include "toolkit/sdk.hpp"

namespace heatmaps {
namespace {

using tk::Tensor;

Tensor as_rows(const Tensor& maps) { return reshape(maps, {maps.size(0), maps.size(1), -1}); }

/// 1 for a cell from the third to the last but one, else 0.
Tensor is_inner(const Tensor& cells, int64_t count) {
  return to(cells > 1, TK_INT64) * to(cells < static_cast<double>(count - 1), TK_INT64);
}

}  // namespace

Tensor refined_peak_cells(const Tensor& maps) {
  const int64_t width = maps.size(3);
  const Tensor rows = as_rows(maps);
  const Tensor highest = argmax(rows, 2, true);  // [B, J, 1]
  const Tensor score = gather(rows, 2, highest);
  const Tensor cell = highest * to(score > 0, TK_INT64);
  const Tensor y = floor_divide(cell, width);
  const Tensor x = cell - y * width;
  // A peak near the border is its own neighbour, and so stays.
  const Tensor inner = is_inner(x, width) * is_inner(y, maps.size(2));
  const auto shift = [&](const Tensor& step) {
    return 0.25 * sign(gather(rows, 2, cell + step) - gather(rows, 2, cell - step));
  };
  return tk::cat({x + shift(inner), y + shift(inner * width), score}, 2);
}

Tensor expected_cells(const Tensor& maps, common::MapNorm norm) {
  const Tensor p = to_distributions(maps, norm);
  const auto expected = [&](int64_t axis, int64_t other) {
    return unsqueeze(sum(sum(p, {other}) * common::cell_numbers(p.size(axis)), {2}), 2);
  };
  const Tensor rows = as_rows(maps);
  const Tensor peak = sigmoid(gather(rows, 2, argmax(rows, 2, true)));
  return tk::cat(
      {expected(3, 2), expected(2, 3), norm == common::MapNorm::kSigmoid ? peak : 0 * peak + 1}, 2);
}

}  // namespace heatmaps
