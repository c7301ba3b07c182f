#pragma once

#include <cstdint>

namespace toolkit {

/// Both are for a `count` of at least 0 and a `size` of at least 1.
inline int64_t divide_up(int64_t count, int64_t size) { return (count + size - 1) / size; }
inline int64_t round_up(int64_t count, int64_t size) { return divide_up(count, size) * size; }

}  // namespace toolkit
