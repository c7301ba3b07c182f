#include "host/infer/calibrating.hpp"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/constant_pad_nd.h>

#include "host/base/rounding.hpp"
#include "host/graph/calibration.hpp"
#include "host/infer/inference.hpp"
#include "host/infer/tiles.hpp"
#include "host/infer/windows.hpp"

namespace toolkit {
namespace {

constexpr int64_t kCalibrationPasses = 48;
/// A source with many windows, tiles, frames or objects gives this many passes, or more if there
/// are few sources. So several sources are seen, and yet few large ones have to be read.
constexpr int64_t kPassesOfOneSource = 4;

/// A window at a drawn place, or without a key in the middle. It is padded as sliding ones are.
Record window_of_sample(Record sample, const Sizes& window, std::optional<RandomKey> key) {
  for (Field& field : sample.fields) {
    if (!is_dense(field)) continue;
    Sizes padding;  // From the last axis. What is negative is cut off.
    for (int64_t axis = std::ssize(window) - 1; axis >= 0; --axis) {
      const int64_t spare = field.tensor.size(axis + 1) - window[axis];
      const int64_t start = key && spare > 0 ? (*key / axis).permuted(0, spare + 1) : spare / 2;
      padding.insert(padding.end(), {-start, start - spare});
    }
    field.tensor = at::constant_pad_nd(field.tensor, padding);
  }
  return sample;
}

class Calibrator {
 public:
  Calibrator(Session& session, const Recipe& recipe, const Network& network)
      : session_(session),
        windows_(recipe, network.model().description()),
        tiling_(recipe),
        frozen_(network, {.calibrating = &calibration_}) {}

  std::shared_ptr<const Calibration> run(const CalibrationData& data) {
    const int64_t share = std::max(kPassesOfOneSource,
                                   divide_up(kCalibrationPasses, std::max<int64_t>(data.count, 1)));
    int64_t used = 0;
    std::string fault;
    for (int64_t i = 0; i < data.count && passes_ < kCalibrationPasses; ++i) {
      session_.throw_if_stopped();
      const int64_t before = passes_;
      limit_ = std::min(passes_ + share, kCalibrationPasses);
      try {
        data.read(key_.permuted(i, data.count), [&](const Record& source) {
          add_source(source);
          return has_room();
        });
      } catch (const InputError& error) {
        fault = fmt::format(": {}", error.what());
      }
      used += passes_ > before ? 1 : 0;
      if (used > 0 && calibration_.empty()) break;
    }
    if (passes_ == 0)
      throw InputError("int8 cannot be calibrated, as nothing in {} reached the network{}",
                       data.name, fault);
    if (passes_ < kCalibrationPasses) show_progress(passes_);
    if (calibration_.empty()) {
      throw InputError(
          "this model has no convolution or linear layer that can be recorded, so it cannot "
          "compute in int8; leave out --precision");
    }
    session_.reporter().info("Calibrated the {} for int8 on {} ({} of {}, in {} pass{})",
                             frozen_.network.model().label(), data.name, used, data.count, passes_,
                             passes_ == 1 ? "" : "es");
    return std::make_shared<Calibration>(calibration_);
  }

 private:
  bool has_room() const { return passes_ < limit_; }
  void show_progress(int64_t total) const {
    session_.reporter().progress({"Calibrating", passes_, total});
  }

  void add_source(const Record& source) {
    add_samples(source);
    const std::vector<Tiling::Window> tiles = tiling_.windows_of(source);
    const RandomKey order = key_ / passes_;
    for (int64_t i = 0; i < std::ssize(tiles) && has_room(); ++i)
      add_samples(Tiling::cut(source, tiles[order.permuted(i, std::ssize(tiles))]));
  }

  void add_samples(const Record& source) {
    for (const Record& sample : frozen_.network.prepare(source, StepContext(), false)) {
      const Sizes window = windows_.window_for(sample);
      int64_t to_cover = 1;
      for (int64_t axis = 0; axis < std::ssize(window); ++axis)
        to_cover *= divide_up(sample.image()->tensor.size(axis + 1), window[axis]);
      for (int64_t i = 0; i < to_cover && has_room(); ++i) {
        const auto key = i == 0 ? std::nullopt : std::optional(key_ / passes_);
        add_pass(window.empty() ? sample : window_of_sample(sample, window, key));
      }
    }
  }

  void add_pass(const Record& sample) {
    session_.throw_if_stopped();
    const Batch batch = collate({sample});
    for (const Predictor& predictor : frozen_.predictors) predictor.forward(batch.record);
    ++passes_;
    show_progress(kCalibrationPasses);
  }

  Session& session_;
  WindowPolicy windows_;
  Tiling tiling_;
  Calibration calibration_;
  FrozenGraph frozen_;
  RandomKey key_ = RandomKey() / "calibration";
  int64_t passes_ = 0;
  int64_t limit_ = 0;  ///< Of `passes_`, for the source in hand.
};

}  // namespace

std::shared_ptr<const Calibration> calibrate(Session& session, const Recipe& recipe,
                                             const Network& network, const CalibrationData& data) {
  const at::NoGradGuard no_grad;
  return Calibrator(session, recipe, network).run(data);
}

}  // namespace toolkit
