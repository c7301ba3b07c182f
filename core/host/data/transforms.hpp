#pragma once

#include <deque>
#include <vector>

#include "host/components/kinds.hpp"
#include "host/config/recipe.hpp"

namespace toolkit {

/// A recipe's transforms, in order. Thread-safe. Errors name the sample.
class Transforms {
 public:
  Transforms(Session& session, const Recipe& recipe, const Json& description);

  /// The samples that those of the moment's mode make of `sample`.
  std::vector<Record> apply(const Record& sample, const Moment& moment) const {
    return apply_rest(apply_fixed(sample, moment), moment);
  }

  /// The same in two parts. The result of the first depends on nothing in `moment` but its mode.
  std::vector<Record> apply_fixed(const Record& sample, const Moment& moment) const;
  std::vector<Record> apply_rest(std::vector<Record> samples, const Moment& moment) const;

 private:
  bool applies(int64_t stage, const Moment& moment) const;
  int64_t fixed_count(const Moment& moment) const;
  std::vector<Record> apply_range(std::vector<Record> samples, const Moment& moment, int64_t begin,
                                  int64_t end) const;

  std::deque<Transform> transforms_;
  Strings when_;
};

}  // namespace toolkit
