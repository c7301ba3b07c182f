// toolkit::suppress, which core/abi/operations.txt describes.
#include <algorithm>
#include <vector>

#include <ATen/core/Tensor.h>
#include <torch/library.h>

namespace toolkit {
namespace {

double overlap_of(const float* a, const float* b) {
  const auto area = [](double width, double height) {
    return std::max(width, 0.0) * std::max(height, 0.0);
  };
  const double shared = area(std::min(a[2], b[2]) - std::max(a[0], b[0]),
                             std::min(a[3], b[3]) - std::max(a[1], b[1]));
  const double both = area(a[2] - a[0], a[3] - a[1]) + area(b[2] - b[0], b[3] - b[1]);
  return shared > 0 ? shared / (both - shared) : 0;
}

/// The boxes that score above the threshold, from the best; of equals, the earlier first.
std::vector<int64_t> ranked_boxes(const float* scores, int64_t count, float threshold) {
  std::vector<int64_t> order;
  for (int64_t box = 0; box < count; ++box) {
    if (scores[box] > threshold) order.push_back(box);
  }
  std::ranges::stable_sort(order, std::greater(), [&](int64_t box) { return scores[box]; });
  return order;
}

at::Tensor nms(const at::Tensor& boxes, const at::Tensor& scores, double score_threshold,
               double iou_threshold, int64_t most_per_class) {
  TORCH_CHECK(scores.dim() == 3 && boxes.dim() == 3 && boxes.size(2) == 4 &&
                  boxes.sizes().slice(0, 2) == scores.sizes().slice(0, 2),
              "boxes must be [B, N, 4] and scores [B, N, C], not ", boxes.sizes(), " and ",
              scores.sizes());
  if (scores.is_meta()) return scores.new_empty(scores.sizes(), at::kBool);

  const at::Tensor corners = boxes.to(at::kCPU, at::kFloat).contiguous();
  const at::Tensor rows = scores.to(at::kCPU, at::kFloat).transpose(1, 2).contiguous();
  const at::Tensor kept = rows.new_zeros(rows.sizes(), at::kBool);
  const int64_t count = rows.size(2);
  for (int64_t row = 0; row < rows.size(0) * rows.size(1); ++row) {
    const float* own = corners.const_data_ptr<float>() + row / rows.size(1) * count * 4;
    std::vector<int64_t> better;
    for (const int64_t box : ranked_boxes(rows.const_data_ptr<float>() + row * count, count,
                                          static_cast<float>(score_threshold))) {
      if (std::ssize(better) >= most_per_class) break;
      const auto hides = [&](int64_t other) {
        return overlap_of(own + 4 * other, own + 4 * box) > iou_threshold;
      };
      if (std::ranges::none_of(better, hides)) better.push_back(box);
    }
    for (const int64_t box : better) kept.mutable_data_ptr<bool>()[row * count + box] = true;
  }
  return kept.transpose(1, 2).to(scores.device());
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(toolkit, library) {
  library.def(
      "suppress(Tensor boxes, Tensor scores, float score_threshold, float iou_threshold, "
      "int most_per_class) -> Tensor",
      nms);
}

}  // namespace toolkit
