// Operations along whole dimensions, and the suppression of boxes.
#include <numeric>

#include "host/export/conversions.hpp"

namespace toolkit::onnx {
namespace {

/// In the result's type, which an argument "dtype" may have chosen.
Wire accumulated(Site& site) { return site.tensor("self", working_type(site.result_dtype())); }

/// Ascending; all of them if none is given.
Ints reduced_axes(const Site& site) {
  Ints axes = site.has("dim") ? site.integers("dim") : Ints();
  if (axes.empty()) axes = counting_to(site.rank());
  for (int64_t& axis : axes) axis += axis < 0 ? site.rank() : 0;
  std::ranges::sort(axes);
  return axes;
}

int64_t keeps_axes(const Site& site) { return site.has("keepdim") && site.flag("keepdim") ? 1 : 0; }

Conversion reduction(const char* type) {
  return [=](Site& site) -> Wires {
    if (site.rank() == 0) return {site.tensor()};
    return {site.graph.node(type, {accumulated(site)},
                            {{"axes", reduced_axes(site)}, {"keepdims", keeps_axes(site)}})};
  };
}

Wires sum(Site& site) {
  return {site.graph.node("ReduceSum", {accumulated(site), site.graph.ints(reduced_axes(site))},
                          {{"keepdims", keeps_axes(site)}})};
}

Wires mean(Site& site) {
  if (site.rank() != 4 || reduced_axes(site) != Ints{2, 3}) return reduction("ReduceMean")(site);
  // Runtimes do this one in their own layout of channels.
  const Wire pooled = site.graph.node("GlobalAveragePool", {accumulated(site)});
  return {keeps_axes(site) != 0 ? pooled : site.graph.node("Flatten", {pooled})};
}

Conversion index_of_extreme(const char* type) {
  return [=](Site& site) -> Wires {
    Graph& graph = site.graph;
    const Wire x = site.tensor("self", working_type(site.dtype()));
    if (site.has("dim")) {
      return {graph.node(type, {x}, {{"axis", site.axis("dim")}, {"keepdims", keeps_axes(site)}},
                         at::kLong)};
    }
    const Wire index =
        graph.node(type, {graph.node("Reshape", {x, graph.ints({-1})})}, {}, at::kLong);
    return {graph.node("Reshape", {index, site.list(site.result_shape())})};
  };
}

Conversion normalization(const char* type) {
  return [=](Site& site) -> Wires {
    return {site.graph.node(type, {accumulated(site)}, {{"axis", site.axis("dim")}})};
  };
}

Wires cumsum(Site& site) {
  return {site.graph.node("CumSum", {accumulated(site), site.tensor("dim", at::kLong)})};
}

Wires topk(Site& site) {
  const Wire x = accumulated(site);
  return site.graph.node_of_many(
      "TopK", {x, site.list({site.size("k", 1)})},
      {{"axis", site.axis("dim")}, {"largest", site.flag("largest") ? 1 : 0}},
      {x.dtype, at::kLong});
}

Wires suppress(Site& site) {
  Graph& graph = site.graph;
  const Ints swap_last_two{0, 2, 1};
  const Wire scores = site.tensor("scores", at::kFloat);
  const Wire chosen = graph.node(  // Rows of (image, class, box).
      "NonMaxSuppression",
      {site.tensor("boxes", at::kFloat),
       graph.node("Transpose", {scores}, {{"perm", swap_last_two}}),
       graph.ints({site.integer("most_per_class")}), site.tensor("iou_threshold", at::kFloat),
       site.tensor("score_threshold", at::kFloat)},
      {}, at::kLong);
  const auto filled = [&](bool value, const Wire& like, const Attributes& axes) {
    return graph.node(
        "Expand", {graph.number(value, at::kBool), graph.node("Shape", {like}, axes, at::kLong)});
  };
  return {graph.node("ScatterND",
                     {filled(false, scores, {}),
                      graph.node("Gather", {chosen, graph.ints(swap_last_two)}, {{"axis", 1}}),
                      filled(true, chosen, {{"end", 1}})})};
}

}  // namespace

Conversions convert_reductions() {
  return {{"aten::amax", reduction("ReduceMax")},
          {"aten::amin", reduction("ReduceMin")},
          {"aten::argmax", index_of_extreme("ArgMax")},
          {"aten::argmin", index_of_extreme("ArgMin")},
          {"aten::cumsum", cumsum},
          {"aten::log_softmax.int", normalization("LogSoftmax")},
          {"aten::mean", mean},
          {"aten::mean.dim", mean},
          {"aten::softmax.int", normalization("Softmax")},
          {"aten::sum", sum},
          {"aten::sum.dim_IntList", sum},
          {"aten::topk", topk},
          {"toolkit::suppress", suppress}};
}

}  // namespace toolkit::onnx
