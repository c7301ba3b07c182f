#include "host/infer/passes.hpp"

#include <ATen/ops/tensor.h>

#include "host/base/error.hpp"
#include "host/infer/low_precision.hpp"
#include "host/ops/device.hpp"

namespace toolkit {

ForwardPasses::ForwardPasses(const std::deque<Predictor>& predictors, const Recipe& recipe,
                             Forward forward)
    : predictors_(predictors),
      forward_(std::move(forward)),
      must_be_recorded_(asks_for_low_precision(recipe) && device_of(recipe).is_cpu()) {
  if (!recipe.get<bool>("eval.tta")) return;
  recipe.at("eval.mirror_axes").get_to(mirror_axes_);
  recipe.at("eval.mirror_order").get_to(mirror_order_);
  std::ranges::sort(mirror_axes_);
  mirror_axes_.erase(std::ranges::unique(mirror_axes_).begin(), mirror_axes_.end());
}

Record ForwardPasses::run(int64_t pass, const Record& batch) const {
  const auto forward = [&](const Record& inputs) {
    if (forward_) return forward_(inputs);
    const Predictor& predictor = predictors_[pass >> mirror_axes_.size()];
    if (must_be_recorded_) require_recorded(predictor, inputs);
    return predictor.forward(inputs);
  };
  std::vector<int64_t> dimensions;
  for (size_t i = 0; i < mirror_axes_.size(); ++i) {
    if ((pass >> i & 1) != 0) dimensions.push_back(mirror_axes_[i] + 2);
  }
  if (dimensions.empty()) return forward(batch);

  const auto mirrored = [&](const Field& field) {
    if (field.tensor.dim() <= dimensions.back())
      throw InputError("eval.mirror_axes: '{}' has no axis {}", field.name, dimensions.back() - 2);
    return field.tensor.flip(dimensions);
  };
  Record inputs = batch;
  for (Field& field : inputs.fields) {
    if (field.role == TK_ROLE_IMAGE) field.tensor = mirrored(field);
  }
  Record outputs = forward(inputs);
  for (Field& field : outputs.fields) {
    field.tensor = mirrored(field);
    if (mirror_order_.empty() || dimensions.back() + 1 != field.tensor.dim()) continue;
    const int64_t channels = field.tensor.size(1);
    if (std::ssize(mirror_order_) != channels || std::ranges::max(mirror_order_) >= channels)
      throw InputError("eval.mirror_order must list the model's {} channels, from 0", channels);
    const at::Tensor order = at::tensor(mirror_order_).to(field.tensor.device());
    field.tensor = field.tensor.movedim(1, -1).index_select(-1, order).movedim(-1, 1);
  }
  return outputs;
}

void add_dense(Record& sum, const Record& more) {
  for (Field& field : sum.fields) {
    const Field* other = more.find(field.name);
    if (!is_dense(field) || other == nullptr || other->tensor.sizes() != field.tensor.sizes()) {
      throw InputError(
          "ensembles and mirroring average maps of the same kind, and '{}' is none; name one "
          "checkpoint, without --tta",
          field.name);
    }
    field.tensor = field.tensor.add(other->tensor);
  }
}

}  // namespace toolkit
