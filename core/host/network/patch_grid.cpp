#include "host/network/patch_grid.hpp"

#include <ATen/ops/_upsample_bicubic2d_aa.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>

namespace toolkit {
namespace {

/// [to, from]: what resizes one axis.
at::Tensor resizing_matrix(int64_t from, int64_t to) {
  return at::_upsample_bicubic2d_aa(at::eye(from).reshape({1, 1, from, from}), {to, from}, false)
      .reshape({to, from});
}

/// It answers to a patch as the given kernel does to that patch resized.
at::Tensor resampled_kernel(const at::Tensor& given, at::IntArrayRef shape) {
  if (given.dim() != 4 || given.numel() == 0 || given.size(0) != shape[0] ||
      given.sizes().slice(2) == shape.slice(2))
    return {};
  return resizing_matrix(shape[2], given.size(2))
      .t()
      .matmul(given.to(at::kFloat))
      .matmul(resizing_matrix(shape[3], given.size(3)));
}

/// The cells of a file's table of that many: as its description says, or else a square.
std::vector<int64_t> cells_in_file(const Checkpoint& file, int64_t count) {
  const Json& told = member(member(file.description, "patch_grid"), "cells");
  const auto is_side = [&](const Json& side) {
    return side.is_number_integer() && side > 0 && side <= count;
  };
  if (told.is_array() && told.size() == 2 && std::ranges::all_of(told, is_side)) return told;
  const int64_t side = std::llround(std::sqrt(static_cast<double>(std::max<int64_t>(count, 1))));
  return {side, side};
}

at::Tensor resampled_table(const Checkpoint& file, const at::Tensor& given, at::IntArrayRef shape,
                           const std::vector<int64_t>& cells) {
  if (given.dim() != 3 || given.size(0) != 1 || given.size(2) != shape[2]) return {};
  const int64_t besides = shape[1] - cells.at(0) * cells.at(1);
  const int64_t count = given.size(1) - besides;
  const std::vector<int64_t> from = cells_in_file(file, count);
  if (from[0] * from[1] != count || from == cells) return {};
  const at::Tensor rows = given.to(at::kFloat);
  const at::Tensor map = rows.slice(1, besides).transpose(1, 2).unflatten(2, from);
  const at::Tensor resized = at::_upsample_bicubic2d_aa(map, cells, false);
  return at::cat({rows.slice(1, 0, besides), resized.flatten(2).transpose(1, 2)}, 1);
}

}  // namespace

void resample_patch_grid(Checkpoint& file, const Model& model, Coverage coverage,
                         Reporter& reporter) {
  const Json& grid = member(model.description(), "patch_grid");
  for (const Slot& slot : model.state().slots()) {
    const auto found = file.model.find(
        coverage == Coverage::kBackbone ? slot.backbone_name.value_or("") : slot.name);
    if (found == file.model.end()) continue;
    const at::Tensor given = found->second;
    at::Tensor fitted;
    if (member(grid, "kernel") == slot.name && slot.shape.size() == 4) {
      fitted = resampled_kernel(given, slot.shape);
    } else if (member(grid, "table") == slot.name && slot.shape.size() == 3) {
      // Without word of its cells, a table of the right length is taken to have the right ones.
      if (given.sizes() != slot.shape || member(file.description, "patch_grid").is_object())
        fitted = resampled_table(file, given, slot.shape, grid.at("cells"));
    }
    if (!fitted.defined()) continue;
    found->second = fitted;
    reporter.info("{} is resampled from {} to {}", found->first, c10::str(given.sizes()),
                  c10::str(fitted.sizes()));
  }
}

}  // namespace toolkit
