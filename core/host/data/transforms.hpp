#pragma once

#include <deque>
#include <vector>

#include "host/components/kinds.hpp"
#include "host/config/recipe.hpp"

namespace toolkit {

/// A recipe's transforms, in order.
class Transforms {
 public:
  Transforms(Session& session, const Recipe& recipe, const Json& description);

  /// The samples that those of the moment's mode make of `sample`. Thread-safe.
  std::vector<Record> apply(const Record& sample, const Moment& moment) const;

 private:
  std::deque<Transform> transforms_;
  Strings when_;
};

}  // namespace toolkit
