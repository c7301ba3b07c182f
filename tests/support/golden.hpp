#pragma once

#include "support/host_test.hpp"

namespace toolkit::test {

/// Both are of doubles. The noise is between -1 and 1.
at::Tensor formula_noise(const std::string& name, at::IntArrayRef shape);
at::Tensor formula_weight(const std::string& name, at::IntArrayRef shape);

/// Against the figures of golden.py's `describe`, to that share of each output's RMS.
void expect_outputs(const Record& outputs, const Json& expected, double tolerance);
/// Against those of its `describe_gradient`, with an absolute tolerance.
void expect_gradient(const std::string& name, const at::Tensor& gradient, const Json& expected,
                     double tolerance);

/// Gives the model the formula's weights, and holds its tensors' names and shapes, its outputs in
/// both modes and its gradients against figures from PyTorch. tests/parity/golden.py has the
/// formula and writes such figures.
void expect_golden(Model& model, const Json& golden);

}  // namespace toolkit::test
