#pragma once

#include <atomic>
#include <deque>
#include <vector>

#include "host/plugin/kinds.hpp"
#include "host/recipe/recipe.hpp"

namespace toolkit {

/// A recipe's transforms, in order. Thread-safe. Errors name the sample.
class Transforms {
 public:
  Transforms(Session& session, const Recipe& recipe, const Json& description);

  /// What `apply_fixed` makes of the sample that the key chooses, for transforms that mix several.
  using Others = std::function<std::vector<Record>(RandomKey key)>;

  /// The samples that those of the context's mode make of `sample`.
  std::vector<Record> apply(const Record& sample, const StepContext& step_context) const {
    return apply_rest(apply_fixed(sample, step_context), step_context);
  }

  /// The same in two parts. The result of the first depends on nothing in `step_context` but its
  /// mode.
  std::vector<Record> apply_fixed(const Record& sample, const StepContext& step_context) const;
  std::vector<Record> apply_rest(std::vector<Record> samples, const StepContext& step_context,
                                 const Others& others = {}) const;

  /// The name of the one that has taken the most time so far; "" if there is none.
  std::string slowest() const;

 private:
  bool applies(int64_t stage, const StepContext& step_context) const;
  int64_t fixed_count(const StepContext& step_context) const;
  std::vector<Record> apply_range(std::vector<Record> samples, const StepContext& step_context,
                                  int64_t begin, int64_t end, const Others& others = {}) const;

  std::deque<Transform> transforms_;
  Strings when_;
  mutable std::deque<std::atomic<double>> seconds_;
};

}  // namespace toolkit
