#pragma once

#include <optional>
#include <vector>

#include "host/base/text.hpp"
#include "host/record/record.hpp"

namespace toolkit {

struct Batch {
  Record record;
  Strings names;                      ///< One for each sample.
  Record first{};                     ///< The first sample, as it was.
  bool continues = false;             ///< It is a further micro-batch of the batch before it.
  std::optional<Record> on_device{};  ///< If it has been copied to a GPU already.
  Record image_bytes{};               ///< If not empty, what a GPU gets in the image's place.

  int64_t size() const { return std::ssize(names); }
};

enum class HostMemory : uint8_t {
  kPaged,
  kPinned,  ///< From which a GPU copies without the CPU's help.
};

/// Joins samples by their fields' batching rules.
Batch collate(const std::vector<Record>& samples, HostMemory memory = HostMemory::kPaged);

}  // namespace toolkit
