#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "host/record/record.hpp"

namespace toolkit {

class Calibration;
class CpuKernels;
class GpuPlans;
class Model;
class Plan;
class Recipe;

/// Of convolutions and linear layers. kAuto is float32 on a CPU and float16 on a GPU.
enum class ComputePrecision : uint8_t { kAuto, kFloat32, kBFloat16, kFloat16, kInt8 };

struct PredictorOptions {
  static PredictorOptions from(const Recipe& recipe);

  bool replays = true;  ///< If not, nothing is recorded, which is quicker for a single pass.
  /// Of what is recorded. The caller sees to it that the device has that precision.
  ComputePrecision precision = ComputePrecision::kFloat32;
  std::shared_ptr<const Calibration> calibration{};  ///< Without one, int8 is refused.
  /// If set, passes are in float32, and this takes note of them. For a model on the CPU.
  Calibration* calibrating = nullptr;
  /// Whether the model's large weights move to a scratch file once packed ones have replaced them.
  /// For a model that is not being trained, and that no other thread uses during the first pass.
  bool sets_weights_aside = false;
};

/// A model's forward pass in eval mode, recorded once for each shape of input and then replayed.
/// A model that cannot be recorded is called as it is. Its weights must not change meanwhile.
class Predictor {
 public:
  explicit Predictor(const Model& model, const PredictorOptions& options = {});
  Predictor(const Predictor&) = delete;
  Predictor& operator=(const Predictor&) = delete;
  ~Predictor();

  /// From any device to the model's. Thread-safe.
  Record forward(const Record& batch) const;

  /// For a model on the CPU; null if it is called as it is.
  std::shared_ptr<const Plan> plan_for(const Record& batch) const;

 private:
  const Model& model_;
  mutable std::mutex mutex_;
  mutable bool replays_;
  std::unique_ptr<CpuKernels> cpu_kernels_;
  mutable std::list<std::shared_ptr<const Plan>> plans_;  ///< The latest used comes first.
  std::unique_ptr<GpuPlans> gpu_plans_;                   ///< Null without `replays`.
};

}  // namespace toolkit
