#pragma once

#include <vector>

#include "host/base/text.hpp"
#include "host/record/record.hpp"

namespace toolkit {

struct Batch {
  Record record;
  Strings names;           ///< One for each sample.
  Record first{};          ///< The first sample, as it was.
  bool continues = false;  ///< It is a further micro-batch of the batch before it.

  int64_t size() const { return std::ssize(names); }
};

/// Joins samples by their fields' batching rules.
Batch collate(const std::vector<Record>& samples);

}  // namespace toolkit
