#include "host/train/muon.hpp"

#include <cmath>

#include <ATen/ops/addmm.h>
#include <c10/util/accumulate.h>

namespace toolkit {
namespace {

/// Newton-Schulz steps, after which the singular values are near 1. It has no more rows than
/// columns.
at::Tensor orthogonalized(const at::Tensor& matrix) {
  at::Tensor x = matrix.div(matrix.norm().clamp_min(1e-12));
  for (int step = 0; step < 5; ++step) {
    const at::Tensor gram = x.mm(x.t());
    x = at::addmm(x, at::addmm(gram, gram, gram, -4.775, 2.0315), x, 3.4445);
  }
  return x;
}

}  // namespace

bool suits_muon(const Slot& parameter) {
  constexpr int64_t kLeastSide = 16;
  const at::IntArrayRef shape = parameter.shape;
  return !parameter.backbone_name && parameter.decays && shape.size() > 1 &&
         std::min(shape[0], c10::multiply_integers(shape.slice(1))) >= kLeastSide;
}

void muon_step(const MuonRule& rule, const at::Tensor& value, const at::Tensor& momentum,
               const at::Tensor& skip) {
  const at::Tensor gradient =
      skip.defined() ? momentum.where(skip.gt(0), value.grad()) : value.grad();
  momentum.lerp_(gradient, 1 - rule.momentum);
  const at::Tensor ahead = gradient.lerp(momentum, rule.momentum).flatten(1);
  const at::Tensor direction =
      ahead.size(0) > ahead.size(1) ? orthogonalized(ahead.t()).t() : orthogonalized(ahead);
  // This makes a step about as long as AdamW's, so that the two share a rate.
  const double length = 0.2 * std::sqrt(static_cast<double>(std::ranges::max(ahead.sizes())));
  const at::Tensor change =
      value.mul(rule.weight_decay).add_(direction.reshape(value.sizes()), length);
  if (skip.defined()) change.masked_fill_(skip.gt(0), 0);
  value.sub_(change, rule.lr);
}

}  // namespace toolkit
