#pragma once

#include <algorithm>
#include <cstdint>

#include "host/base/rounding.hpp"

namespace toolkit {

/// How a processor's threads are shared by sources that are predicted side by side. The threads of
/// one pass wait for each other after every layer, so all stand still whenever decoding or writing
/// takes a core from one. Lanes do not wait for each other.
struct Lanes {
  /// As many as leave few of the `threads` unused, and at most `most`.
  static Lanes sharing(int64_t threads, int64_t most) {
    const int64_t count = threads / divide_up(threads, std::max<int64_t>(most, 1));
    return {count, threads / count};
  }

  int64_t count = 1;
  int64_t threads = 1;  ///< Of each.
};

}  // namespace toolkit
