// What detectors' codecs share in `apply_graph`.
#pragma once

#include "toolkit/sdk.hpp"

namespace common {

/// Asks the exporter for what `cut_to_image` reads.
inline void ask_for_unpadded_size(const tk::Setup& setup) {
  setup.describe.set("graph_inputs", std::vector<std::string>{"unpadded_size"});
}

/// `boxes` [B, N, 4], without what lies in the padding of a letterbox that the graph made.
inline tk::Tensor cut_to_image(const tk::Tensor& boxes, const tk::Record& outputs) {
  if (!outputs.has("unpadded_size")) return boxes;
  return minimum(boxes, index_select(outputs["unpadded_size"].to(TK_FLOAT32), 0,
                                     tk::Tensor::from<int64_t>({1, 0, 1, 0})));
}

/// [B, N, 1]: 1 for each of `boxes` that is not empty, and 0 for the others.
inline tk::Tensor has_area(const tk::Tensor& boxes) {
  const tk::Tensor sides = relu(boxes.slice(2, 2, 4) - boxes.slice(2, 0, 2));
  return (sides.slice(2, 0, 1) * sides.slice(2, 1, 2) > 0).to(TK_FLOAT32);
}

/// `scores` [B, N, classes], with 0 for the classes that are not `wanted`.
inline tk::Tensor only_wanted(const tk::Tensor& scores, const std::vector<bool>& wanted) {
  if (std::ranges::count(wanted, false) == 0) return scores;
  return scores * tk::Tensor::from(std::vector<float>(wanted.begin(), wanted.end()));
}

inline bool wants_candidates(const tk::Record& outputs) { return outputs.text("nms") == "off"; }

/// The outputs of a graph without NMS.
inline void set_candidates(tk::Record& predictions, const tk::Tensor& boxes,
                           const tk::Tensor& scores) {
  predictions.set("boxes", boxes, TK_ROLE_BOXES);
  predictions.set("scores", scores);
  predictions.set_text("nms", "off");
}

}  // namespace common
