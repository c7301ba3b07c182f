#pragma once

#include <array>

#include "toolkit/sdk/box.hpp"

namespace byte_track {

/// A Kalman filter of a box's centre, aspect ratio and height, each of which moves at a constant
/// speed. No noise ties one to another, so there is a filter of two states for each.
class Motion {
 public:
  explicit Motion(const tk::Box& box) {
    const std::array<double, 4> seen = measure(box);
    for (size_t i = 0; i < axes_.size(); ++i) {
      const Noise noise = noise_of(i, box.height());
      const bool scales = i != kAspect;
      axes_[i] = {.value = seen[i],
                  .value_variance = square((scales ? 2 : 1) * noise.value),
                  .speed_variance = square((scales ? 10 : 1) * noise.speed)};
    }
  }

  /// Goes on by one frame. A box that is out of sight stops growing.
  void predict(bool in_sight) {
    if (!in_sight) axes_[kHeight].speed = 0;
    const double height = axes_[kHeight].value;
    for (size_t i = 0; i < axes_.size(); ++i) {
      Axis& axis = axes_[i];
      const Noise noise = noise_of(i, height);
      axis.value += axis.speed;
      axis.value_variance += 2 * axis.covariance + axis.speed_variance + square(noise.value);
      axis.covariance += axis.speed_variance;
      axis.speed_variance += square(noise.speed);
    }
  }

  void correct(const tk::Box& box) {
    const std::array<double, 4> seen = measure(box);
    const double height = axes_[kHeight].value;
    for (size_t i = 0; i < axes_.size(); ++i) {
      Axis& axis = axes_[i];
      const double variance = axis.value_variance + square(noise_of(i, height).measurement);
      const double value_gain = axis.value_variance / variance;
      const double speed_gain = axis.covariance / variance;
      const double surprise = seen[i] - axis.value;
      axis.value += value_gain * surprise;
      axis.speed += speed_gain * surprise;
      axis.speed_variance -= speed_gain * axis.covariance;
      axis.covariance *= 1 - value_gain;
      axis.value_variance *= 1 - value_gain;
    }
  }

  tk::Box box() const {
    return tk::Box::centered(axes_[0].value, axes_[1].value,
                             axes_[kAspect].value * axes_[kHeight].value, axes_[kHeight].value);
  }

 private:
  static constexpr size_t kAspect = 2;
  static constexpr size_t kHeight = 3;

  struct Axis {
    double value = 0;
    double speed = 0;
    double value_variance = 0;
    double covariance = 0;
    double speed_variance = 0;
  };
  /// Deviations: of a frame's step, and of a detection.
  struct Noise {
    double value, speed, measurement;
  };

  static double square(double x) { return x * x; }
  static Noise noise_of(size_t axis, double height) {
    return axis == kAspect ? Noise{0.01, 1e-5, 0.1} : Noise{height / 20, height / 160, height / 20};
  }
  static std::array<double, 4> measure(const tk::Box& box) {
    return {box.center_x(), box.center_y(), box.width() / box.height(), box.height()};
  }

  std::array<Axis, 4> axes_;
};

}  // namespace byte_track
