// What the losses of detection transformers share: matching queries to objects, and the box terms.
#pragma once

#include <functional>

#include "common/transformers/targets.hpp"

namespace common {

/// For each target its query, or kUnassigned: the pairing of the least cost, which is
/// `class_cost(query, label)` and the two box terms. `boxes` are the queries'.
std::vector<int64_t> match_queries(std::span<const float> boxes, const std::vector<Target>& targets,
                                   const std::function<double(int64_t, int64_t)>& class_cost);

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
