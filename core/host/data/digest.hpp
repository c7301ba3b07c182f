#pragma once

#include <cstdint>

#include "host/record/record.hpp"

namespace toolkit {

/// Tells a sample's contents from others', whatever its name and wherever it was read from.
struct SampleDigest {
  uint64_t image = 0;
  uint64_t labels = 0;  ///< Of all other fields.

  bool operator==(const SampleDigest&) const = default;
};

SampleDigest digest_of(const Record& sample);

}  // namespace toolkit
