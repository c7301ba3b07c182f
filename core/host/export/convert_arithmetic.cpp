// Operations that work element by element.
#include <numbers>

#include "host/export/conversions.hpp"

namespace toolkit::onnx {
namespace {

/// An argument in the type that the result is computed in.
Wire promoted(Site& site, const char* name = "") {
  return site.tensor(name, working_type(site.result_dtype()));
}

Wire with_number(Graph& graph, const char* type, const Wire& x, double number) {
  return graph.node(type, {x, graph.number(number, x.dtype)});
}

Conversion unary(const char* type) {
  return [=](Site& site) -> Wires { return {site.graph.node(type, {promoted(site)})}; };
}

Conversion binary(const char* type, const char* first = "self", const char* second = "other") {
  return [=](Site& site) -> Wires {
    const Wire a = promoted(site, first);
    Wire b = promoted(site, second);
    if (site.has("alpha") && site.real("alpha") != 1)
      b = site.graph.node("Mul", {b, promoted(site, "alpha")});
    return {site.graph.node(type, {a, b})};
  };
}

Conversion comparison(const char* type, bool negated = false) {
  return [=](Site& site) -> Wires {
    const at::ScalarType dtype = working_type(site.common_dtype("self", "other"));
    const Wire result = site.graph.node(
        type, {site.tensor("self", dtype), site.tensor("other", dtype)}, {}, at::kBool);
    return {negated ? site.graph.node("Not", {result}) : result};
  };
}

Conversion logical(const char* type) {
  return [=](Site& site) -> Wires {
    Wires inputs{site.tensor("self", at::kBool)};
    if (site.has("other")) inputs.push_back(site.tensor("other", at::kBool));
    return {site.graph.node(type, inputs)};
  };
}

Conversion clip(const char* low, const char* high) {
  return [=](Site& site) -> Wires {
    return {site.graph.node("Clip", {promoted(site), promoted(site, low), promoted(site, high)})};
  };
}

Wires rounded_division(Site& site) {
  Graph& graph = site.graph;
  const Wire a = promoted(site, "self");
  const Wire b = promoted(site, "other");
  if (!site.has("rounding_mode")) return {graph.node("Div", {a, b})};
  if (site.text("rounding_mode") != "floor") site.refuse("that rounds towards zero");
  if (c10::isFloatingType(a.dtype)) return {graph.node("Floor", {graph.node("Div", {a, b})})};
  return {graph.node("Div", {graph.node("Sub", {a, graph.node("Mod", {a, b})}), b})};
}

Wires gelu(Site& site) {
  Graph& graph = site.graph;
  const Wire x = promoted(site);
  Wire curve;
  if (site.text("approximate") == "tanh") {
    const Wire cube = with_number(graph, "Mul", with_number(graph, "Pow", x, 3), 0.044715);
    curve = graph.node("Tanh", {with_number(graph, "Mul", graph.node("Add", {x, cube}),
                                            std::sqrt(2 / std::numbers::pi))});
  } else {
    curve = graph.node("Erf", {with_number(graph, "Div", x, std::numbers::sqrt2)});
  }
  const Wire doubled = graph.node("Mul", {x, with_number(graph, "Add", curve, 1)});
  return {with_number(graph, "Mul", doubled, 0.5)};
}

Wires silu(Site& site) {
  const Wire x = promoted(site);
  return {site.graph.node("Mul", {x, site.graph.node("Sigmoid", {x})})};
}

Wires log_sigmoid(Site& site) {
  Graph& graph = site.graph;
  return {graph.node("Neg", {graph.node("Softplus", {graph.node("Neg", {promoted(site)})})})};
}

Wires leaky_relu(Site& site) {
  return {site.graph.node("LeakyRelu", {promoted(site)}, {{"alpha", site.real("negative_slope")}})};
}

Wires hardsigmoid(Site& site) {
  return {site.graph.node("HardSigmoid", {promoted(site)}, {{"alpha", 1.0 / 6}})};
}

Wires rsqrt(Site& site) {
  return {site.graph.node("Reciprocal", {site.graph.node("Sqrt", {promoted(site)})})};
}

Wires where(Site& site) {
  const Wire a = promoted(site, "self");
  return {site.graph.node(
      "Where", {site.tensor("condition", at::kBool), a, promoted(site, "other")}, {}, a.dtype)};
}

Wires smooth_l1(Site& site) {
  Graph& graph = site.graph;
  Wire loss = graph.node("Abs", {graph.node("Sub", {promoted(site), promoted(site, "target")})});
  if (const double beta = site.real("beta"); beta > 0) {
    const Wire is_near = graph.node("Less", {loss, graph.number(beta, loss.dtype)}, {}, at::kBool);
    const Wire near = with_number(graph, "Mul", graph.node("Mul", {loss, loss}), 0.5 / beta);
    loss = graph.node("Where", {is_near, near, with_number(graph, "Sub", loss, beta / 2)}, {},
                      loss.dtype);
  }
  const int64_t reduction = site.integer("reduction");
  if (reduction == 0) return {loss};
  return {graph.node(reduction == 1 ? "ReduceMean" : "ReduceSum", {loss}, {{"keepdims", 0}})};
}

Wires unchanged(Site& site) { return {site.tensor()}; }

}  // namespace

Conversions convert_arithmetic() {
  Conversions all{{"aten::abs", unary("Abs")},
                  {"aten::ceil", unary("Ceil")},
                  {"aten::clamp", clip("min", "max")},
                  {"aten::clamp_max", clip("min", "max")},
                  {"aten::clamp_min", clip("min", "max")},
                  {"aten::clone", unchanged},
                  {"aten::contiguous", unchanged},
                  {"aten::cos", unary("Cos")},
                  {"aten::div.Tensor_mode", rounded_division},
                  {"aten::erf", unary("Erf")},
                  {"aten::exp", unary("Exp")},
                  {"aten::floor", unary("Floor")},
                  {"aten::gelu", gelu},
                  {"aten::hardsigmoid", hardsigmoid},
                  {"aten::hardswish", unary("HardSwish")},
                  {"aten::hardtanh", clip("min_val", "max_val")},
                  {"aten::leaky_relu", leaky_relu},
                  {"aten::log", unary("Log")},
                  {"aten::log_sigmoid", log_sigmoid},
                  {"aten::logical_and", logical("And")},
                  {"aten::logical_not", logical("Not")},
                  {"aten::logical_or", logical("Or")},
                  {"aten::maximum", binary("Max")},
                  {"aten::minimum", binary("Min")},
                  {"aten::neg", unary("Neg")},
                  {"aten::pow.Tensor_Scalar", binary("Pow", "self", "exponent")},
                  {"aten::pow.Tensor_Tensor", binary("Pow", "self", "exponent")},
                  {"aten::reciprocal", unary("Reciprocal")},
                  {"aten::relu", unary("Relu")},
                  {"aten::rsqrt", rsqrt},
                  {"aten::sigmoid", unary("Sigmoid")},
                  {"aten::sign", unary("Sign")},
                  {"aten::silu", silu},
                  {"aten::sin", unary("Sin")},
                  {"aten::smooth_l1_loss", smooth_l1},
                  {"aten::sqrt", unary("Sqrt")},
                  {"aten::tanh", unary("Tanh")},
                  {"aten::to.dtype", unchanged},
                  {"aten::where.self", where}};
  const Conversions overloaded{{"aten::add", binary("Add")},
                               {"aten::div", binary("Div")},
                               {"aten::eq", comparison("Equal")},
                               {"aten::ge", comparison("GreaterOrEqual")},
                               {"aten::gt", comparison("Greater")},
                               {"aten::le", comparison("LessOrEqual")},
                               {"aten::lt", comparison("Less")},
                               {"aten::mul", binary("Mul")},
                               {"aten::ne", comparison("Equal", /*negated=*/true)},
                               {"aten::rsub", binary("Sub", "other", "self")},
                               {"aten::sub", binary("Sub")}};
  for (const auto& [name, conversion] : overloaded)
    all[name + ".Tensor"] = all[name + ".Scalar"] = conversion;
  return all;
}

}  // namespace toolkit::onnx
