// Operations that only move, pick or repeat elements.
#include <limits>

#include "host/export/conversions.hpp"

namespace toolkit::onnx {
namespace {

constexpr int64_t kToTheEnd = std::numeric_limits<int64_t>::max();

/// Serves every operation that keeps the elements' order. Where it can, it gives Reshape a constant
/// shape, by 0 for "as it is" and -1 for "the rest".
Wires reshape(Site& site) {
  const Shape from = site.shape();
  Shape to = site.result_shape();
  for (size_t axis = 0; axis < std::min(from.size(), to.size()); ++axis) {
    if (!to[axis].is_fixed() && to[axis] == from[axis]) to[axis] = to[axis].with_value(0);
  }
  if (const auto free = std::ranges::find_if_not(to, &Size::is_fixed); free != to.end())
    *free = free->with_value(-1);
  return {site.graph.node("Reshape", {site.tensor(), site.list(to)})};
}

Wires unsqueeze(Site& site) {
  return {site.graph.node("Unsqueeze", {site.tensor(), site.graph.ints({site.integer("dim")})})};
}

Wires expand(Site& site) {
  // A size of 1 leaves an axis as it is, so a free one need not be looked up.
  const Shape from = site.shape();
  Shape to = site.result_shape();
  for (size_t back = 1; back <= from.size(); ++back) {
    Size& size = to[to.size() - back];
    if (!size.is_fixed() && size == from[from.size() - back]) size = size.with_value(1);
  }
  return {site.graph.node("Expand", {site.tensor(), site.list(to)})};
}

Wires permute(Site& site) {
  Ints order = site.integers("dims");
  for (int64_t& axis : order) axis += axis < 0 ? site.rank() : 0;
  return {site.graph.node("Transpose", {site.tensor()}, {{"perm", order}})};
}

Wires transpose(Site& site) {
  Ints order = counting_to(site.rank());
  std::swap(order.at(site.axis("dim0")), order.at(site.axis("dim1")));
  return {site.graph.node("Transpose", {site.tensor()}, {{"perm", order}})};
}

Wires cat(Site& site) {
  return {site.graph.node("Concat", site.tensors("tensors", site.result_dtype()),
                          {{"axis", site.integer("dim")}})};
}

Wires stack(Site& site) {
  Graph& graph = site.graph;
  Wires parts = site.tensors("tensors", site.result_dtype());
  for (Wire& part : parts)
    part = graph.node("Unsqueeze", {part, graph.ints({site.integer("dim")})});
  return {graph.node("Concat", parts, {{"axis", site.integer("dim")}})};
}

Wires split(Site& site) {
  const int64_t axis = site.axis("dim");
  Shape lengths;
  for (size_t i = 0; i < site.result_count(); ++i) lengths.push_back(site.result_shape(i)[axis]);
  return site.graph.node_of_many("Split", {site.tensor(), site.list(lengths)}, {{"axis", axis}},
                                 std::vector(lengths.size(), site.dtype()));
}

Wires slice(Site& site) {
  Graph& graph = site.graph;
  return {graph.node(
      "Slice",
      {site.tensor(), site.list({site.size("start", 0)}), site.list({site.size("end", kToTheEnd)}),
       graph.ints({site.axis("dim")}), graph.ints({site.integer("step")})})};
}

Wires flip(Site& site) {
  Graph& graph = site.graph;
  const Ints axes = site.integers("dims");
  if (axes.empty()) return {site.tensor()};
  const Wire backwards = graph.ints(Ints(axes.size(), -1));
  return {graph.node("Slice", {site.tensor(), backwards, graph.ints(Ints(axes.size(), -kToTheEnd)),
                               graph.ints(axes), backwards})};
}

Wires select(Site& site) {
  return {site.graph.node("Gather", {site.tensor(), site.tensor("index", at::kLong)},
                          {{"axis", site.axis("dim")}})};
}

Wires index_select(Site& site) {
  if (site.rank("index") != 1) site.refuse("with an index of rank 0");
  return select(site);
}

Wires gather(Site& site) {
  return {site.graph.node("GatherElements", {site.tensor(), site.tensor("index")},
                          {{"axis", site.axis("dim")}})};
}

Wires constant_pad(Site& site) {
  const Shape given = site.sizes("pad");  // Before and after, from the last dimension.
  if (given.empty()) return {site.tensor()};
  const size_t rank = site.rank();
  const Shape padded = site.result_shape();
  Shape amounts(2 * rank, given[0].with_value(0));
  for (size_t i = 0; i < given.size() / 2; ++i) {
    const size_t axis = rank - 1 - i;
    amounts[axis] = given[2 * i];
    amounts[rank + axis] = given[2 * i + 1];
    // Amounts that vary are found from the size that they lead to, so that one must be known.
    if (!amounts[axis].is_fixed() || !amounts[rank + axis].is_fixed()) site.list({padded[axis]});
  }
  const at::ScalarType dtype = working_type(site.dtype());
  return {site.graph.node(
      "Pad", {site.tensor("self", dtype), site.list(amounts), site.tensor("value", dtype)})};
}

Wires shape_as_tensor(Site& site) {
  return {site.graph.node("Shape", {site.tensor()}, {}, at::kLong)};
}

Wires one_hot(Site& site) {
  Graph& graph = site.graph;
  return {graph.node("Equal",
                     {graph.node("Unsqueeze", {site.tensor(), graph.ints({-1})}),
                      graph.ints(counting_to(site.integer("num_classes")))},
                     {}, at::kBool)};
}

Wires pixel_shuffle(Site& site) {
  if (site.rank() != 4) site.refuse("on a tensor whose rank is not 4");
  return {site.graph.node("DepthToSpace", {site.tensor()},
                          {{"blocksize", site.integer("upscale_factor")}, {"mode", "CRD"}})};
}

Wires pixel_unshuffle(Site& site) {
  if (site.rank() != 4) site.refuse("on a tensor whose rank is not 4");
  Graph& graph = site.graph;
  // SpaceToDepth orders the channels otherwise, and OpenVINO 2026.5 goes wrong if they are then
  // sorted.
  Shape result = site.result_shape();
  const Size same = result[0].with_value(0);
  const Size side = same.with_value(site.integer("downscale_factor"));
  result[0] = same;
  const Wire blocks = graph.node(
      "Reshape", {site.tensor(), site.list({same, same, result[2], side, result[3], side})});
  return {graph.node(
      "Reshape",
      {graph.node("Transpose", {blocks}, {{"perm", Ints{0, 1, 3, 5, 2, 4}}}), site.list(result)})};
}

}  // namespace

Conversions convert_layout() {
  return {{"aten::_shape_as_tensor", shape_as_tensor},
          {"aten::cat", cat},
          {"aten::chunk", split},
          {"aten::constant_pad_nd", constant_pad},
          {"aten::expand", expand},
          {"aten::flatten.using_ints", reshape},
          {"aten::flip", flip},
          {"aten::gather", gather},
          {"aten::index_select", index_select},
          {"aten::one_hot", one_hot},
          {"aten::permute", permute},
          {"aten::pixel_shuffle", pixel_shuffle},
          {"aten::pixel_unshuffle", pixel_unshuffle},
          {"aten::reshape", reshape},
          {"aten::select.int", select},
          {"aten::slice.Tensor", slice},
          {"aten::split.Tensor", split},
          {"aten::split_with_sizes", split},
          {"aten::squeeze.dim", reshape},
          {"aten::stack", stack},
          {"aten::transpose.int", transpose},
          {"aten::unsqueeze", unsqueeze},
          {"aten::view", reshape}};
}

}  // namespace toolkit::onnx
