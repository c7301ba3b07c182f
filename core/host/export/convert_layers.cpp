// Convolutions, matrix products, attention, norms and pooling.
#include <cmath>
#include <limits>

#include <ATen/ops/full.h>
#include <c10/util/accumulate.h>

#include "host/export/conversions.hpp"

namespace toolkit::onnx {
namespace {

Ints joined(Ints first, const Ints& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

int64_t channels_of(const Site& site) { return site.shape().at(1).seen.front(); }

/// A norm's weight or bias, which ONNX cannot do without.
Wire per_channel(Site& site, const char* name, double fallback) {
  return site.has(name)
             ? site.tensor(name)
             : site.graph.constant(at::full({channels_of(site)}, fallback, site.dtype()));
}

Wires layer_operands(Site& site) {
  Wires inputs{site.tensor(), site.tensor("weight")};
  if (site.has("bias")) inputs.push_back(site.tensor("bias"));
  return inputs;
}

Wires convolution(Site& site) {
  const int64_t axes = site.rank("weight") - 2;
  if (site.rank() != axes + 2) site.refuse("without a batch dimension");
  const Shape weight = site.shape("weight");
  Ints kernel;
  for (int64_t axis = 0; axis < axes; ++axis) kernel.push_back(weight[axis + 2].seen.front());
  const Ints padding = site.integers("padding", axes);
  Attributes attributes{{"kernel_shape", kernel},
                        {"strides", site.integers("stride", axes)},
                        {"pads", joined(padding, padding)},
                        {"dilations", site.integers("dilation", axes)},
                        {"group", site.integer("groups")}};
  const bool transposed = site.has("transposed") && site.flag("transposed");
  if (transposed) attributes.emplace_back("output_padding", site.integers("output_padding", axes));
  Wires inputs = site.quantized_operands();
  if (inputs.empty()) inputs = layer_operands(site);
  return {site.graph.node(transposed ? "ConvTranspose" : "Conv", inputs, attributes)};
}

Wires linear(Site& site) {
  Graph& graph = site.graph;
  Wires factors = site.quantized_operands();
  if (!factors.empty() && site.has("bias")) {
    // Of a product and a sum, ONNX Runtime would make one Gemm, and run that in floating point.
    return {graph.node("Sub",
                       {graph.node("MatMul", factors), graph.node("Neg", {site.tensor("bias")})})};
  }
  if (factors.empty()) {
    const bool is_matrix = site.rank("weight") == 2;
    if (is_matrix && site.rank() == 2)
      return {graph.node("Gemm", layer_operands(site), {{"transB", 1}})};
    factors = {site.tensor(), site.tensor("weight")};
    // OpenCV 4 does not know the default order.
    if (is_matrix) factors[1] = graph.node("Transpose", {factors[1]}, {{"perm", Ints{1, 0}}});
  }
  const Wire product = graph.node("MatMul", factors);
  return {site.has("bias") ? graph.node("Add", {product, site.tensor("bias")}) : product};
}

Conversion matrix_product(const char* second) {
  return [=](Site& site) -> Wires {
    return {site.graph.node("MatMul", {site.tensor(), site.tensor(second)})};
  };
}

Wires embedding(Site& site) {
  return {site.graph.node("Gather", {site.tensor("weight"), site.tensor("indices", at::kLong)})};
}

Wires attention(Site& site) {
  if (site.flag("is_causal") || site.flag("enable_gqa")) site.refuse("that is causal or grouped");
  Graph& graph = site.graph;
  const at::ScalarType dtype = site.dtype();
  const Size channels = site.shape().back();
  if (!site.has("scale") && !channels.is_fixed()) site.refuse("over channels that vary");
  const double scale = site.has("scale") ? site.real("scale") : 1 / std::sqrt(channels.seen[0]);
  Ints order = counting_to(site.rank("key"));
  std::swap(order[order.size() - 2], order.back());
  Wire logits =
      graph.node("MatMul", {graph.node("Mul", {site.tensor(), graph.number(scale, dtype)}),
                            graph.node("Transpose", {site.tensor("key")}, {{"perm", order}})});
  // ONNX Runtime warns of a constant that no node uses.
  const auto never = [&] { return graph.number(-std::numeric_limits<double>::infinity(), dtype); };
  const Wire mask = site.tensor("attn_mask");
  if (site.has("attn_mask")) {
    logits = mask.dtype == at::kBool ? graph.node("Where", {mask, logits, never()}, {}, dtype)
                                     : graph.node("Add", {logits, mask});
  }
  Wire weights = graph.node("Softmax", {logits}, {{"axis", -1}});
  if (site.has("attn_mask")) {  // A query that may attend to nothing gives zeros.
    const Wire largest = graph.node("ReduceMax", {logits}, {{"axes", Ints{-1}}});
    weights = graph.node(
        "Where",
        {graph.node("Greater", {largest, never()}, {}, at::kBool), weights, graph.number(0, dtype)},
        {}, dtype);
  }
  return {graph.node("MatMul", {weights, site.tensor("value")})};
}

Wires batch_norm(Site& site) {
  if (site.flag("training")) site.refuse("by the batch's own statistics");
  return {
      site.graph.node("BatchNormalization",
                      {site.tensor(), per_channel(site, "weight", 1), per_channel(site, "bias", 0),
                       site.tensor("running_mean"), site.tensor("running_var")},
                      {{"epsilon", site.real("eps")}})};
}

/// OpenCV 5.1 cannot normalise a volume in the layout that its convolutions give. An Identity makes
/// it leave that layout, and other runtimes drop the node.
Wire to_normalize(Site& site) {
  return site.rank() == 5 ? site.graph.node("Identity", {site.tensor()}) : site.tensor();
}

Wires instance_norm(Site& site) {
  if (site.has("use_input_stats") && !site.flag("use_input_stats"))
    site.refuse("by running statistics");
  const Wire x = to_normalize(site);
  return {site.graph.node("InstanceNormalization",
                          {x, per_channel(site, "weight", 1), per_channel(site, "bias", 0)},
                          {{"epsilon", site.real("eps")}})};
}

Wires group_norm(Site& site) {
  Graph& graph = site.graph;
  const int64_t groups = site.integer("num_groups");
  if (groups == channels_of(site) && site.rank() > 2) return instance_norm(site);
  const Wire x = to_normalize(site);
  Wire y = graph.node("InstanceNormalization",
                      {graph.node("Reshape", {x, graph.ints({0, groups, -1})}),
                       graph.constant(at::full({groups}, 1, x.dtype)),
                       graph.constant(at::full({groups}, 0, x.dtype))},
                      {{"epsilon", site.real("eps")}});
  y = graph.node("Reshape", {y, graph.node("Shape", {x}, {}, at::kLong)});
  const Ints column = joined({-1}, Ints(site.rank() - 2, 1));
  for (const auto& [name, type] : {std::pair("weight", "Mul"), std::pair("bias", "Add")}) {
    if (site.has(name))
      y = graph.node(type, {y, graph.node("Reshape", {site.tensor(name), graph.ints(column)})});
  }
  return {y};
}

Wires layer_norm(Site& site) {
  const Ints sizes = site.integers("normalized_shape");
  Wires inputs{site.tensor(), site.has("weight")
                                  ? site.tensor("weight")
                                  : site.graph.constant(at::full(sizes, 1, site.dtype()))};
  if (site.has("bias")) inputs.push_back(site.tensor("bias"));
  return {site.graph.node("LayerNormalization", inputs,
                          {{"axis", -std::ssize(sizes)}, {"epsilon", site.real("eps")}})};
}

/// A pooling's windows. Runtimes disagree on ceil_mode, so it becomes more padding at the end.
struct Windows {
  Windows(const Site& site, int64_t axes)
      : kernel(site.integers("kernel_size", axes)),
        stride(site.integers("stride").empty() ? kernel : site.integers("stride", axes)),
        dilation(site.has("dilation") ? site.integers("dilation", axes) : Ints(axes, 1)),
        before(site.integers("padding", axes)),
        after(before) {
    if (site.rank() != axes + 2) site.refuse("without a batch dimension");
    if (!site.flag("ceil_mode")) return;
    const Shape input = site.shape();
    for (int64_t i = 0; i < axes; ++i) {
      const int64_t reach = dilation[i] * (kernel[i] - 1);
      const Size& size = input[i + 2];
      if (size.is_fixed() && (size.seen[0] + 2 * before[i] - reach - 1) % stride[i] == 0) continue;
      // No window starts in the padding.
      after[i] = std::min(before[i] + stride[i] - 1, reach);
    }
  }

  /// Takes `end` and all that is before out of the pooling's own padding, and puts it in `x`.
  Wire pad_explicitly(Graph& graph, const Wire& x, const Ints& end, double value) {
    const Ints amounts = joined(joined({0, 0}, before), joined({0, 0}, end));
    for (size_t i = 0; i < after.size(); ++i) after[i] -= end[i];
    before.assign(before.size(), 0);
    return graph.node("Pad", {x, graph.ints(amounts), graph.number(value, x.dtype)});
  }

  Attributes attributes() const {
    return {{"kernel_shape", kernel}, {"strides", stride}, {"pads", joined(before, after)}};
  }

  Ints kernel, stride, dilation, before, after;
};

Conversion max_pool(int64_t axes) {
  return [=](Site& site) -> Wires {
    Windows windows(site, axes);
    Wire x = site.tensor();
    // ONNX Runtime refuses as much padding as the kernel is long.
    if (!std::ranges::equal(windows.after, windows.kernel, std::less())) {
      x = windows.pad_explicitly(site.graph, x, Ints(windows.after),
                                 -std::numeric_limits<double>::infinity());
    }
    Attributes attributes = windows.attributes();
    attributes.emplace_back("dilations", windows.dilation);
    return {site.graph.node("MaxPool", {x}, attributes)};
  };
}

Conversion average_pool(int64_t axes) {
  return [=](Site& site) -> Wires {
    Graph& graph = site.graph;
    Windows windows(site, axes);
    Wire x = site.tensor();
    const bool has_divisor = site.has("divisor_override");
    bool counts_padding = has_divisor || site.flag("count_include_pad");
    if (counts_padding && !has_divisor && windows.after != windows.before) {
      // The padding counts, but not what the last window hangs over it.
      x = windows.pad_explicitly(graph, x, Ints(windows.before), 0);
      counts_padding = false;
    }
    Attributes attributes = windows.attributes();
    attributes.emplace_back("count_include_pad", counts_padding ? 1 : 0);
    const Wire mean = graph.node("AveragePool", {x}, attributes);
    if (!has_divisor) return {mean};
    const double factor =
        static_cast<double>(c10::multiply_integers(windows.kernel)) / site.real("divisor_override");
    return {graph.node("Mul", {mean, graph.number(factor, mean.dtype)})};
  };
}

Conversion global_average(int64_t axes) {
  return [=](Site& site) -> Wires {
    if (site.rank() != axes + 2 || site.integers("output_size", axes) != Ints(axes, 1))
      site.refuse("to any size but 1, or without a batch dimension");
    return {site.graph.node("GlobalAveragePool", {site.tensor()})};
  };
}

}  // namespace

Conversions convert_layers() {
  return {{"aten::adaptive_avg_pool2d", global_average(2)},
          {"aten::adaptive_avg_pool3d", global_average(3)},
          {"aten::avg_pool2d", average_pool(2)},
          {"aten::avg_pool3d", average_pool(3)},
          {"aten::batch_norm", batch_norm},
          {"aten::bmm", matrix_product("mat2")},
          {"aten::conv2d", convolution},
          {"aten::conv3d", convolution},
          {"aten::convolution", convolution},
          {"aten::embedding", embedding},
          {"aten::group_norm", group_norm},
          {"aten::instance_norm", instance_norm},
          {"aten::layer_norm", layer_norm},
          {"aten::linear", linear},
          {"aten::matmul", matrix_product("other")},
          {"aten::max_pool2d", max_pool(2)},
          {"aten::max_pool3d", max_pool(3)},
          {"aten::mm", matrix_product("mat2")},
          {"aten::scaled_dot_product_attention", attention}};
}

}  // namespace toolkit::onnx
