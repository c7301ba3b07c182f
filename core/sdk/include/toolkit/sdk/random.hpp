// Draws from the context's generator. The standard library's distributions are avoided because
// their results differ between implementations.
#pragma once

#include <cmath>
#include <cstdint>
#include <iterator>
#include <numbers>
#include <utility>

#include "toolkit/sdk/context.hpp"

namespace tk {

/// Distributions over `Bits`, a callable that returns 64 random bits.
template <class Bits>
class BasicRandom {
 public:
  explicit BasicRandom(Bits bits = {}) : bits_(std::move(bits)) {}

  /// In [low, high).
  double uniform(double low = 0, double high = 1) {
    return low + (high - low) * static_cast<double>(bits_() >> 11) * 0x1p-53;
  }

  /// In [0, count).
  int64_t below(int64_t count) {
    return static_cast<int64_t>(bits_() % static_cast<uint64_t>(count));
  }

  double normal(double mean, double deviation) {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return mean + deviation * radius * std::cos(uniform(0, 2 * std::numbers::pi));
  }

  bool chance(double probability) { return uniform() < probability; }

  template <class Range>
  void shuffle(Range& items) {
    for (int64_t i = std::ssize(items) - 1; i > 0; --i) std::swap(items[i], items[below(i + 1)]);
  }

 private:
  Bits bits_;
};

struct ContextBits {
  uint64_t operator()() const { return host().context->random_bits(context()); }
};

using Random = BasicRandom<ContextBits>;

}  // namespace tk
