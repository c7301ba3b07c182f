#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

namespace toolkit {

/// Names a stream of random numbers by the work that it serves:
/// `RandomKey(seed) / "data" / epoch / position`. No state is carried from one piece of work to the
/// next, which is why results do not depend on threads, and why resuming needs no replay.
class RandomKey {
 public:
  explicit RandomKey(int64_t seed = 0) : bits_(mix(static_cast<uint64_t>(seed))) {}

  RandomKey operator/(int64_t part) const {
    RandomKey key;
    key.bits_ = mix(bits_ ^ mix(~static_cast<uint64_t>(part)));
    return key;
  }
  RandomKey operator/(std::string_view part) const {
    RandomKey key = *this / std::ssize(part);
    for (const char letter : part) key = key / int64_t{static_cast<unsigned char>(letter)};
    return key;
  }

  /// The stream's number `index`.
  uint64_t draw(uint64_t index = 0) const { return mix(bits_ + index * kGolden); }

  /// Element `index` of a random permutation of 0 .. count - 1, in constant time and space: a
  /// Feistel network over the next power of four, applied until the result is in range.
  int64_t permuted(int64_t index, int64_t count) const {
    const auto half = (std::bit_width(static_cast<uint64_t>(count)) + 1) / 2;
    const uint64_t mask = (uint64_t{1} << half) - 1;
    auto value = static_cast<uint64_t>(index);
    do {
      for (uint64_t round = 0; round < 12; ++round) {
        const uint64_t low = value & mask;
        value = low << half | (((value >> half) + draw(low << 4 | round)) & mask);
      }
    } while (value >= static_cast<uint64_t>(count));
    return static_cast<int64_t>(value);
  }

 private:
  static constexpr uint64_t kGolden = 0x9E3779B97F4A7C15;

  /// SplitMix64.
  static constexpr uint64_t mix(uint64_t z) {
    z += kGolden;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
  }

  uint64_t bits_;
};

}  // namespace toolkit
