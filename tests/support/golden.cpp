#include "support/golden.hpp"

#include <cmath>

#include <ATen/ops/empty.h>

namespace toolkit::test {
namespace {

/// Between -1 and 1, from the name and the index alone.
at::Tensor noise(const std::string& name, at::IntArrayRef shape) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const char letter : name) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001B3;
  at::Tensor values = at::empty(shape, at::kDouble);
  for (double& value : std::span(values.mutable_data_ptr<double>(), values.numel())) {
    uint64_t z = hash += 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    value = static_cast<double>((z ^ z >> 31) >> 40) / (1 << 23) - 1;
  }
  return values;
}

at::Tensor formula_weight(const std::string& name, at::IntArrayRef shape) {
  const at::Tensor u = noise(name, shape);
  if (name.ends_with(".num_batches_tracked")) return u.mul(0);
  if (u.dim() >= 2) return u.mul(std::sqrt(3.0 / static_cast<double>(u[0].numel())));
  if (name.ends_with("running_var")) return u.div(2).add(1);
  return name.ends_with("weight") ? u.div(4).add(0.75) : u.div(10);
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

}  // namespace

void expect_golden(Model& model, const Json& golden) {
  model.state().initialize(0);
  ASSERT_EQ(model.state().slots().size(), golden["state"].size());
  for (const auto& [name, value] : model.state().tensors()) {
    ASSERT_EQ(Json(value.sizes().vec()), member(golden["state"], name)) << name;
    value.copy_(formula_weight(name, value.sizes()));
  }
  const Record batch{
      {{"image", noise("input", golden["input_shape"].get<std::vector<int64_t>>()).to(at::kFloat)}},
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
