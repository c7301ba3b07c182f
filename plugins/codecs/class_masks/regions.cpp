#include "regions.hpp"

#include <cmath>
#include <numeric>

#include "common/boxes/objects.hpp"
#include "common/masks/labels.hpp"

namespace class_masks {

Regions::Regions(const tk::Setup& setup) : ids_(setup.description["classes"].size() + 1) {
  if (const tk::Node threshold = setup.options["score_threshold"])
    least_logit_ = std::log(threshold.as<double>()) - std::log1p(-threshold.as<double>());
  std::iota(ids_.begin(), ids_.end(), 0);
  if (const auto order = setup.options["paint_order"].list<uint8_t>(); !order.empty()) {
    if (!std::ranges::is_permutation(order, std::span(ids_).subspan(1)))
      throw tk::BadInput("paint_order must list each class's id, from 1, once");
    std::ranges::copy(order, ids_.begin() + 1);
  }
  const std::vector<bool> wanted = common::wanted_classes(setup);
  ranks_.resize(ids_.size() - 1);
  for (size_t rank = 1; rank < ids_.size(); ++rank)
    ranks_[ids_[rank] - 1] = wanted[ids_[rank] - 1] ? static_cast<float>(rank) : 0;

  const auto labels = common::Labels::remembered(setup.description);
  for (size_t id = 1; labels && !labels->regions.empty() && id < ids_.size(); ++id) {
    std::vector<uint8_t> covering = labels->regions_of(labels->classes[id - 1].value.value_or(0));
    std::erase_if(covering, [&](uint8_t other) { return other == id || !wanted[other - 1]; });
    covering.insert(covering.begin(), id);
    covering_.resize(std::max(covering_.size(), covering.size() * ids_.size()));
    for (size_t layer = 0; layer < covering.size(); ++layer)
      covering_[layer * ids_.size() + id] = covering[layer];
  }
}

tk::Tensor Regions::ranks_found(const tk::Tensor& logits) const {
  tk::Shape shape(logits.rank() - 1, 1);
  shape[0] = std::ssize(ranks_);
  return to(logits > least_logit_, TK_FLOAT32) * tk::Tensor::from(ranks_, shape);
}

tk::Tensor Regions::ids_of(const tk::Tensor& ranks) const {
  return index_select(tk::Tensor::from(ids_), 0, ranks.to(TK_INT64).reshape({-1}))
      .reshape(ranks.shape());
}

tk::Tensor Regions::top_ids(const tk::Tensor& logits) const {
  return ids_of(amax(ranks_found(logits), {1}).unsqueeze(1));
}

tk::Tensor Regions::layers(const tk::Tensor& logits) const {
  if (!covering_.empty()) {
    const tk::Tensor table = tk::Tensor::from(covering_).reshape({-1, std::ssize(ids_)});
    return index_select(table, 1, top_ids(logits).to(TK_INT64).reshape({-1}));
  }
  const tk::Tensor ranks = ranks_found(logits);
  const int64_t depth = amax(to(ranks > 0, TK_INT64).sum({1})).values<int64_t>()[0];
  return ids_of(ranks.topk(std::max<int64_t>(depth, 1), 1)[0].transpose(0, 1));
}

}  // namespace class_masks
