// What the training cases look like. Every list has a value for each axis, in a tensor's order.
#pragma once

#include <vector>

#include "toolkit/sdk.hpp"

namespace unet_planner {

using Lengths = std::vector<double>;

struct Structure {
  double voxels = 0;
  double overlapped = 0;  ///< Those of them that another class has too.
  Lengths center{};       ///< In voxels.
};

struct Case {
  Lengths spacing;
  Lengths shape;
  Lengths cropped;                    ///< The shape without its margins of zeros.
  std::vector<Structure> structures;  ///< By class.
};

class Fingerprint {
 public:
  enum class Axes : uint8_t { kPatient, kFile };

  /// Has no cases unless the samples are images or volumes with masks of classes.
  Fingerprint(const std::vector<tk::Record>& samples, size_t classes, Axes axes);

  const std::vector<Case>& cases() const { return cases_; }
  size_t axes() const { return cases_.at(0).shape.size(); }
  /// Whether every case says where it lies in the patient.
  bool has_geometry() const { return has_geometry_; }

  /// The median of what is left of a case without its margins.
  double cropped_share() const;
  /// From now on, a case's shape is that without its margins.
  void crop();
  /// Axis i becomes the former `order[i]`.
  void transpose(const std::vector<int64_t>& order);

  /// The median spacing; for thick slices that are few, a finer one across them.
  Lengths target_spacing() const;
  Lengths median_shape(const Lengths& spacing) const;
  /// Of a class, over the cases that have it, in the cube of the spacing's unit; 0 if none has.
  double median_volume(size_t k) const;

 private:
  std::vector<Case> cases_;
  bool has_geometry_ = true;
};

/// Interpolated between the two nearest values. There is at least one.
double percentile(std::vector<double> values, double percent);

template <class T>
double product(const std::vector<T>& values) {
  double all = 1;
  for (const T value : values) all *= static_cast<double>(value);
  return all;
}

}  // namespace unet_planner
