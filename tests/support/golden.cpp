#include "support/golden.hpp"

#include <ATen/ops/empty.h>

#include "support/formula.hpp"

namespace toolkit::test {

at::Tensor formula_noise(const std::string& name, at::IntArrayRef shape) {
  FormulaNoise formula(name);
  at::Tensor values = at::empty(shape, at::kDouble);
  for (double& value : std::span(values.mutable_data_ptr<double>(), values.numel()))
    value = formula.next();
  return values;
}

at::Tensor formula_weight(const std::string& name, at::IntArrayRef shape) {
  const FormulaScale scale = formula_scale(name, shape.vec());
  return formula_noise(name, shape).mul(scale.factor).add(scale.offset);
}

void expect_outputs(const Record& outputs, const Json& expected, double tolerance) {
  ASSERT_EQ(outputs.fields.size(), expected.size());
  for (size_t i = 0; i < expected.size(); ++i) {
    const at::Tensor& output = outputs.fields[i].tensor;
    ASSERT_EQ(Json(output.sizes().vec()), expected[i]["shape"]);
    const Numbers all = numbers(output);
    Numbers probed;
    for (const Json& index : expected[i]["index"]) probed.push_back(all.at(index));
    const double rms = expected[i]["rms"];
    EXPECT_THAT(probed, Near(expected[i]["value"], tolerance * rms)) << outputs.fields[i].name;
    EXPECT_NEAR(output.square().mean().sqrt().item<double>(), rms, tolerance * rms);
  }
}

void expect_gradient(const std::string& name, const at::Tensor& gradient, const Json& expected,
                     double tolerance) {
  ASSERT_TRUE(gradient.defined()) << name;
  EXPECT_THAT((Numbers{gradient.norm().item<double>(),
                       gradient.mul(formula_noise(name, gradient.sizes())).sum().item<double>()}),
              Near(expected, tolerance))
      << name;
}

void expect_golden(Model& model, const Json& golden) {
  model.state().initialize(0);
  ASSERT_EQ(model.state().slots().size(), golden["state"].size());
  for (const auto& [name, value] : model.state().tensors()) {
    ASSERT_EQ(Json(value.sizes().vec()), member(golden["state"], name)) << name;
    value.copy_(formula_weight(name, value.sizes()));
  }
  const Record batch{
      {{"image",
        formula_noise("input", golden["input_shape"].get<std::vector<int64_t>>()).to(at::kFloat)}},
      {}};
  expect_outputs(model.forward(batch, {}), golden["eval"], 1e-4);

  if (!golden.contains("train")) return;
  const Record outputs = model.forward(batch, {.training = true});
  expect_outputs(outputs, golden["train"], 1e-2);
  at::Tensor total = tensor({0}, {});
  for (const Field& output : outputs.fields) total = total.add(output.tensor.square().mean());
  total.backward();
  for (const auto& [name, norm] : golden["gradient_norms"].items()) {
    const auto slot = std::ranges::find(model.state().slots(), name, &Slot::name);
    EXPECT_NEAR(slot->value.grad().norm().item<double>(), norm, 0.02 * norm.get<double>()) << name;
  }
}

}  // namespace toolkit::test
