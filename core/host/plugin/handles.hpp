#pragma once

#include <atomic>
#include <cstdint>

namespace toolkit {

/// How many handles the plugins of this process own. Only the search for leaks reads it.
struct OwnedHandles {
  std::atomic<int64_t> tensors = 0;
  std::atomic<int64_t> records = 0;
};

OwnedHandles& owned_handles();

}  // namespace toolkit
