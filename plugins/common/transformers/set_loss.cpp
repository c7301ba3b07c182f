#include "common/transformers/set_loss.hpp"

#include <map>

#include "common/boxes/assignment.hpp"

namespace common {
namespace {

constexpr double kClassCost = 2;
constexpr double kL1Weight = 5;
constexpr double kGiouWeight = 2;

double generalized_iou(const tk::Box& a, const tk::Box& b) {
  const double shared = intersection(a, b).area();
  const double either = a.area() + b.area() - shared;
  const double hull =
      (std::max(a.x1, b.x1) - std::min(a.x0, b.x0)) * (std::max(a.y1, b.y1) - std::min(a.y0, b.y0));
  return shared / either - (hull - either) / hull;
}

/// Of pairs of centre boxes [N, 4].
tk::Tensor generalized_iou(const tk::Tensor& first, const tk::Tensor& second) {
  const auto ends = [](const tk::Tensor& boxes) {
    const std::vector<tk::Tensor> parts = boxes.chunk(2, 1);
    const tk::Tensor half = relu(parts[1]) / 2;
    return std::pair(parts[0] - half, parts[0] + half);
  };
  const auto area = [](const tk::Tensor& sides) { return sides.select(1, 0) * sides.select(1, 1); };
  const auto [low_a, high_a] = ends(first);
  const auto [low_b, high_b] = ends(second);
  const tk::Tensor shared = area(relu(minimum(high_a, high_b) - maximum(low_a, low_b)));
  const tk::Tensor either = area(high_a - low_a) + area(high_b - low_b) - shared;
  const tk::Tensor hull = area(maximum(high_a, high_b) - minimum(low_a, low_b));
  return shared / either - (hull - either) / hull;
}

}  // namespace

double focal_cost(float logit) {
  const double p = chance_of(logit);
  return kClassCost *
         (0.75 * p * p * std::log(1 - p + 1e-8) - 0.25 * (1 - p) * (1 - p) * std::log(p + 1e-8));
}

std::vector<int64_t> match_queries(std::span<const float> boxes, const std::vector<Target>& targets,
                                   const Cost& class_cost, const Cost& pair_cost) {
  const int64_t queries = std::ssize(boxes) / 4;
  std::map<int64_t, std::vector<double>> class_costs;
  std::vector<double> costs;
  costs.reserve(targets.size() * queries);
  for (const Target& target : targets) {
    std::vector<double>& of_class = class_costs[target.label];
    while (std::ssize(of_class) < queries)
      of_class.push_back(class_cost(std::ssize(of_class), target.label));
    const tk::Box wanted = corners_of(target.box);
    for (int64_t query = 0; query < queries; ++query) {
      const CenterBox box = center_box_at(boxes, query);
      double cost = of_class[query] - kGiouWeight * generalized_iou(corners_of(box), wanted);
      for (size_t i = 0; i < box.size(); ++i) cost += kL1Weight * std::abs(box[i] - target.box[i]);
      if (pair_cost) cost += pair_cost(query, &target - targets.data());
      // The loss will not be finite either, and the host then names the samples.
      costs.push_back(std::isfinite(cost) ? cost : 1);
    }
  }
  return assign(costs, std::ssize(targets), queries);
}

void BoxPairs::add(int64_t row, const CenterBox& target, double weight) {
  rows_.push_back(row);
  for (const double number : target) targets_.push_back(static_cast<float>(number));
  weights_.push_back(static_cast<float>(weight));
}

void BoxPairs::set_terms(const tk::Tensor& boxes, tk::Record& sums) const {
  const tk::Tensor found = index_select(boxes.reshape({-1, 4}), 0, tk::Tensor::from(rows_));
  const tk::Tensor wanted = tk::Tensor::from(targets_, {std::ssize(rows_), 4});
  const tk::Tensor weights = tk::Tensor::from(weights_);
  sums.set("l1", kL1Weight * sum(abs(found - wanted).sum({1}) * weights));
  sums.set("giou", kGiouWeight * sum((1 - generalized_iou(found, wanted)) * weights));
}

void count_objects(const tk::Record& batch, std::initializer_list<const char*> terms,
                   tk::Record& counts) {
  for (const char* term : terms) counts.set(term, sum(batch["target_labels.counts"]));
}

}  // namespace common
