#pragma once

#include <functional>
#include <vector>

#include "host/graph/calibration.hpp"
#include "host/graph/destination.hpp"
#include "host/graph/fused.hpp"
#include "host/graph/recording.hpp"

namespace toolkit {

/// A recording made ready to run. Each value is dropped after its last use.
class Plan {
 public:
  /// With LibTorch's operations, on any device.
  explicit Plan(Recording recording);
  /// With chains fused in the host's own kernels, for the CPU.
  Plan(Recording recording, FoldedConvolutions& convolutions);
  /// The same, and each run tells `calibration` of the inputs of its layers.
  Plan(Recording recording, FoldedConvolutions& convolutions, Calibration& calibration);

  bool fits(const Record& batch) const { return recording_.fits(batch); }
  const std::vector<Port>& inputs() const { return recording_.inputs; }
  size_t action_count() const { return actions_.size(); }
  /// Thread-safe.
  Record run(const Record& batch) const;

 private:
  using Values = std::vector<at::Tensor>;

  struct Action {
    std::function<void(Values&)> run;
    std::vector<int> reads, writes;
    std::vector<int> drops{};
  };

  static Action action_for(const Step& step);
  Action action_for(const Step& step, const Destinations& destinations) const;
  static Action action_for(const Chain& chain, const Destinations& destinations,
                           FoldedConvolutions& convolutions);
  void schedule_drops();

  Recording recording_;
  std::vector<Action> actions_;
};

}  // namespace toolkit
