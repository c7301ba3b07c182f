// What losses over a softmax of classes are made of.
#pragma once

#include <numeric>

#include "common/masks/labels.hpp"
#include "toolkit/sdk.hpp"

namespace common {

/// From layers of class ids [B, L, V] to [B, end - first, V]. The background is where the first
/// layer is 0; in the others, 0 means nothing.
inline tk::Tensor multi_hot(const tk::Tensor& layers, int64_t first, int64_t end) {
  std::vector<int16_t> ids(end - first);
  std::iota(ids.begin(), ids.end(), first);
  tk::Tensor target;
  for (int64_t layer = 0; layer < layers.size(1); ++layer) {
    const tk::Tensor column = unsqueeze(tk::Tensor::from(ids), 1);
    const tk::Tensor own = to(eq(slice(layers, 1, layer, layer + 1), column), TK_FLOAT32);
    target = target ? target + own : own;
    if (first == 0) ids[0] = -1;
  }
  return target;
}

/// Sums over each sample's voxels that are not ignored, for the background and each class.
class VoxelSums {
 public:
  /// `logits` are [B, C, spatial...], and `mask` has layers of class ids, [B, L, spatial...].
  VoxelSums(const tk::Tensor& logits, const tk::Tensor& mask, int64_t channels, double gamma)
      : channels_(channels), gamma_(gamma) {
    const tk::Tensor rows = as_rows(logits);  // [B, C, V]
    const tk::Tensor layers = as_rows(mask);  // [B, L, V]
    if (rows.size(2) != layers.size(2) || rows.size(1) != channels)
      throw tk::BadInput("the model must give ", channels, " channels of the mask's size");
    // A backward pass would keep every part's tensors anyway.
    const int64_t length = rows.size(2);
    const int64_t part = tk::context()->mode == TK_MODE_TRAIN
                             ? length
                             : std::max<int64_t>(1, kLogitsAtOnce / (rows.size(0) * channels));
    if (part >= length) add(rows, layers);
    for (int64_t first = 0; part < length && first < length; first += part)
      add(slice(rows, 2, first, first + part), slice(layers, 2, first, first + part));
  }

  tk::Tensor shared;  ///< [B, C]: of the probability where the class is.
  tk::Tensor total;   ///< [B, C]: of the probability, plus the class's voxels.
  tk::Tensor errors;  ///< [B, C]: of (1 - p)^gamma log p where the class is.
  tk::Tensor voxels;  ///< [B, 1]

 private:
  /// Outside training, this many logits are worked on at a time. Each takes about 30 bytes.
  static constexpr int64_t kLogitsAtOnce = int64_t{1} << 18;

  /// The softmax then lays each class out in one long row, where a handful of classes side by side
  /// would leave the processor's vectors half empty.
  static tk::Tensor as_rows(const tk::Tensor& dense) {
    return reshape(dense, {dense.size(0), dense.size(1), -1});
  }

  static void add_to(tk::Tensor& sum, const tk::Tensor& more) { sum = sum ? sum + more : more; }

  void add(const tk::Tensor& logits, const tk::Tensor& layers) {
    const tk::Tensor valid = to(slice(layers, 1, 0, 1) < kIgnored, TK_FLOAT32);  // [B, 1, V]
    const tk::Tensor target = multi_hot(layers, 0, channels_);
    const tk::Tensor log_p = log_softmax(to(logits, TK_FLOAT32), 1);
    const tk::Tensor p = exp(log_p);
    add_to(shared, tk::sum(p * target, {2}));
    add_to(total, tk::sum(p * valid, {2}) + tk::sum(target, {2}));
    add_to(errors, tk::sum((gamma_ == 0 ? log_p : pow(1 - p, gamma_) * log_p) * target, {2}));
    add_to(voxels, tk::sum(valid, {2}));
  }

  int64_t channels_;
  double gamma_;
};

/// `weights` [C] as [B, C], with 0 for what a sample cannot teach, if the batch says so. A class
/// that is not annotated hides in the background, so neither can be trained.
inline tk::Tensor where_annotated(const tk::Tensor& weights, const tk::Record& batch) {
  if (!batch.has("annotated")) return weights;
  const tk::Tensor annotated = to(batch["annotated"] > 0, TK_FLOAT32);
  const tk::Tensor complete = to(tk::sum(1 - annotated, {1}) < 0.5, TK_FLOAT32);
  return weights * tk::cat({unsqueeze(complete, 1), annotated}, 1);
}

}  // namespace common
