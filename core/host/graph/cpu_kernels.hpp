#pragma once

#include "host/graph/action.hpp"
#include "host/graph/encodings.hpp"
#include "host/graph/folded.hpp"
#include "host/graph/memory_plan.hpp"
#include "host/graph/weights_aside.hpp"

namespace toolkit {

/// Turns one model's recordings into actions for the CPU, and holds what their plans share.
class CpuKernels {
 public:
  struct Options {
    LowPrecision precision{};
    Calibration* calibrating = nullptr;  ///< Is told of the layers' inputs in each pass.
  };

  /// The weights in `movable` are set aside once the first plan has packed them.
  CpuKernels(Options options, WeightsAside::Storages movable)
      : options_(std::move(options)), aside_(std::move(movable)) {}

  /// Adds values to the recording, for the copies of others in another encoding. For one thread at
  /// a time.
  std::vector<Action> actions_for(Recording& recording);
  Arenas& arenas() { return arenas_; }

 private:
  Options options_;
  FoldedConvolutions convolutions_;
  WeightsAside aside_;
  bool is_first_ = true;
  Arenas arenas_;
};

}  // namespace toolkit
