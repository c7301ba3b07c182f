// CUDA graphs: kernels that are captured once, and then launched again by one call.
#pragma once

#include <functional>

#include <c10/core/Allocator.h>
#include <c10/core/Stream.h>

namespace toolkit {

/// Launches a graph on the current stream. It reads and writes the addresses that it was captured
/// with, so the tensors that were made outside the capture must still be alive.
using Replay = std::function<void()>;

/// Captures graphs that share one pool of memory: what one leaves there lasts only until another is
/// replayed.
class GraphCapture {
 public:
  /// Whether this build has graphs for the device.
  static bool serves(at::Device device);
  explicit GraphCapture(at::Device device);

  /// The kernels that `work` asks for are not run. Throws if it waits for the device, or copies
  /// to or from it; then nothing more can be captured.
  Replay operator()(const std::function<void()>& work);
  /// Call it once all its graphs are gone, since their pool goes with them.
  void forget_pool() { pool_ = {}; }

 private:
  c10::Stream stream_;
  c10::MempoolId_t pool_{};
};

}  // namespace toolkit
