#pragma once

#include "support/host_test.hpp"

namespace toolkit::test {

/// Gives the model the formula's weights, and holds its tensors' names and shapes, its outputs in
/// both modes and its gradients against figures from PyTorch. tests/parity/golden.py has the
/// formula and writes such figures.
void expect_golden(Model& model, const Json& golden);

}  // namespace toolkit::test
