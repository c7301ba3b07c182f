#pragma once

#include <cstdint>
#include <optional>

namespace toolkit {

/// Tells whether a GPU is kept waiting for data. The training thread runs ahead of the GPU, so its
/// own waits for data mean that only if it then hardly has to wait for the GPU.
class StarvationCheck {
 public:
  struct Seconds {
    double all = 0;
    double for_data = 0;
    double for_device = 0;
  };

  /// Call it for each step. Returns the share of the time that went into waiting for data, once,
  /// and only if that is what limits the run.
  std::optional<double> add(const Seconds& step) {
    ++steps_;
    if (steps_ <= kWarmUp || steps_ > kWarmUp + kTimed) return std::nullopt;
    total_.all += step.all;
    total_.for_data += step.for_data;
    total_.for_device += step.for_device;
    const bool starves = steps_ == kWarmUp + kTimed && total_.for_data > 0.3 * total_.all &&
                         total_.for_device < 0.1 * total_.all;
    return starves ? std::optional(total_.for_data / total_.all) : std::nullopt;
  }

 private:
  static constexpr int64_t kWarmUp = 20;
  static constexpr int64_t kTimed = 100;

  int64_t steps_ = 0;
  Seconds total_;
};

}  // namespace toolkit
