// Resizing, and sampling by a grid.
#include <array>
#include <bit>

#include <ATen/ops/tensor.h>

#include "host/export/conversions.hpp"

namespace toolkit::onnx {
namespace {

/// The factor from one size to the other, if it is always the same and a float holds it exactly.
std::optional<float> exact_scale(const Size& from, const Size& to) {
  const int64_t a = from.seen[0];
  const int64_t b = to.seen[0];
  for (size_t i = 0; i < from.seen.size(); ++i) {
    if (from.seen[i] * b != to.seen[i] * a) return std::nullopt;
  }
  if (b % a != 0 && (a % b != 0 || !std::has_single_bit(static_cast<uint64_t>(a / b))))
    return std::nullopt;
  return static_cast<float>(b) / static_cast<float>(a);
}

/// One for each dimension, or none. PyTorch samples by a scale argument rather than by the sizes,
/// so one that is given must be the same.
std::vector<float> exact_scales(const Site& site) {
  const Shape from = site.shape();
  const Shape to = site.result_shape();
  const std::array arguments{"scales_w", "scales_h", "scales_d"};
  std::vector<float> scales;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    const std::optional<float> scale = exact_scale(from[axis], to[axis]);
    if (scale) scales.push_back(*scale);
    if (axis < 2) continue;
    const char* given = arguments.at(from.size() - 1 - axis);
    if (site.has(given) && scale != site.real(given))
      site.refuse("by a scale that is no whole number; give the size alone");
  }
  return scales.size() == from.size() ? scales : std::vector<float>();
}

Wire resize(Site& site, const std::vector<float>& scales, const Attributes& attributes) {
  Graph& graph = site.graph;
  if (scales.empty())
    return graph.node("Resize", {site.tensor(), {}, {}, site.list(site.result_shape())},
                      attributes);
  return graph.node("Resize",
                    {site.tensor(), {}, graph.constant(at::tensor(at::ArrayRef<float>(scales)))},
                    attributes);
}

Wires resize_linear(Site& site) {
  const char* coordinates = site.flag("align_corners") ? "align_corners" : "half_pixel";
  return {resize(site, exact_scales(site),
                 {{"mode", "linear"}, {"coordinate_transformation_mode", coordinates}})};
}

Wires resize_nearest(Site& site) {
  if (const std::vector<float> scales = exact_scales(site); !scales.empty()) {
    return {resize(site, scales,
                   {{"mode", "nearest"},
                    {"coordinate_transformation_mode", "asymmetric"},
                    {"nearest_mode", "floor"}})};
  }
  // Resize divides where PyTorch multiplies, and at other scales that can round to another pixel.
  Graph& graph = site.graph;
  const auto as_float = [&](const Size& size) {
    return graph.cast(graph.node("Squeeze", {site.list({size})}), at::kFloat);
  };
  Wire x = site.tensor();
  for (int64_t axis = 2; axis < site.rank(); ++axis) {
    const Wire count = as_float(site.result_shape()[axis]);
    const Wire step = graph.node("Div", {as_float(site.shape()[axis]), count});
    const Wire pixels =
        graph.node("Range", {graph.number(0, at::kFloat), count, graph.number(1, at::kFloat)});
    x = graph.node("Gather", {x, graph.cast(graph.node("Mul", {pixels, step}), at::kLong)},
                   {{"axis", axis}});
  }
  return {x};
}

Wires grid_sample(Site& site) {
  if (site.rank() != 4) site.refuse("on volumes");
  const std::array modes{"bilinear", "nearest", "bicubic"};
  const std::array paddings{"zeros", "border", "reflection"};
  return {site.graph.node("GridSample", {site.tensor(), site.tensor("grid")},
                          {{"mode", modes.at(site.integer("interpolation_mode"))},
                           {"padding_mode", paddings.at(site.integer("padding_mode"))},
                           {"align_corners", site.flag("align_corners") ? 1 : 0}})};
}

/// One GridSample a level, with the heads folded into the batch.
Wires deformable_attention(Site& site) {
  Graph& graph = site.graph;
  const Ints sizes = site.integers("sizes");
  const Ints points = site.integers("points");
  const int64_t heads = site.shape("value")[2].seen.front();
  const int64_t channels = site.shape("value")[3].seen.front();
  const int64_t queries = site.shape("weights")[1].seen.front();
  if (!site.shape("weights")[1].is_fixed()) site.refuse("for a varying number of queries");
  const auto folded = [&](const Wire& x, const Ints& order, const Ints& shape) {
    return graph.node("Reshape",
                      {graph.node("Transpose", {x}, {{"perm", order}}), graph.ints(shape)});
  };
  const auto part = [&](const Wire& x, int64_t axis, int64_t first, int64_t count) {
    return graph.node("Slice",
                      {x, graph.ints({first}), graph.ints({first + count}), graph.ints({axis})});
  };
  const Wire grids = graph.node(
      "Sub",
      {graph.node("Mul", {site.tensor("locations", at::kFloat), graph.number(2, at::kFloat)}),
       graph.number(1, at::kFloat)});
  Wires samples;
  int64_t cell = 0;
  int64_t point = 0;
  for (size_t level = 0; level < points.size(); ++level) {
    const int64_t height = sizes[2 * level];
    const int64_t width = sizes[2 * level + 1];
    samples.push_back(graph.node(
        "GridSample", {folded(part(site.tensor("value", at::kFloat), 1, cell, height * width),
                              {0, 2, 3, 1}, {-1, channels, height, width}),
                       folded(part(grids, 3, point, points[level]), {0, 2, 1, 3, 4},
                              {-1, queries, points[level], 2})}));
    cell += height * width;
    point += points[level];
  }
  const Wire weighted = graph.node(
      "Mul", {graph.node("Concat", samples, {{"axis", 3}}),
              folded(site.tensor("weights", at::kFloat), {0, 2, 1, 3}, {-1, 1, queries, point})});
  const Wire sums = graph.node("ReduceSum", {weighted, graph.ints({3})}, {{"keepdims", 0}});
  return {graph.node("Transpose",
                     {graph.node("Reshape", {sums, graph.ints({-1, heads * channels, queries})})},
                     {{"perm", Ints{0, 2, 1}}})};
}

}  // namespace

Conversions convert_sampling() {
  return {{"aten::grid_sampler", grid_sample},
          {"aten::upsample_bilinear2d", resize_linear},
          {"aten::upsample_nearest2d", resize_nearest},
          {"aten::upsample_nearest3d", resize_nearest},
          {"aten::upsample_trilinear3d", resize_linear},
          {"toolkit::deformable_attention", deformable_attention}};
}

}  // namespace toolkit::onnx
