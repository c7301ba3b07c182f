// What the losses of detection transformers share: matching queries to objects, and the box terms.
#pragma once

#include <functional>

#include "common/transformers/targets.hpp"

namespace common {

inline double chance_of(float logit) { return 1 / (1 + std::exp(-double{logit})); }

/// What it costs to match a query that has this logit for the object's class.
double focal_cost(float logit);

using Cost = std::function<double(int64_t, int64_t)>;

/// For each target its query, or kUnassigned: the pairing of the least cost, which is
/// `class_cost(query, label)`, the two box terms, and any `pair_cost(query, target)`. `boxes` are
/// the queries'.
std::vector<int64_t> match_queries(std::span<const float> boxes, const std::vector<Target>& targets,
                                   const Cost& class_cost, const Cost& pair_cost = {});

/// Predicted boxes, each with the box that it is to be and its weight in the loss.
class BoxPairs {
 public:
  void add(int64_t row, const CenterBox& target, double weight);

  /// Sets the terms "l1" and "giou". The rows are those of `boxes`, which are [..., 4].
  void set_terms(const tk::Tensor& boxes, tk::Record& sums) const;

 private:
  std::vector<int64_t> rows_;
  std::vector<float> targets_, weights_;
};

/// Counts the batch's objects, for each of those terms.
void count_objects(const tk::Record& batch, std::initializer_list<const char*> terms,
                   tk::Record& counts);

}  // namespace common
