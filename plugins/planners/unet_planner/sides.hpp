#pragma once

#include <string>

#include "fingerprint.hpp"

namespace unet_planner {

/// What mirroring across left and right, along the last axis, does to the labels.
struct Sides {
  /// Pairs of class ids, from 1, that are each other's mirror images.
  std::vector<int64_t> pairs;
  /// A class that belongs to one side and has no such twin, so that mirroring is wrong; or "".
  std::string one_sided;

  /// By the classes' names, and by where they lie in the cases.
  static Sides of(const std::vector<std::string>& classes, const Fingerprint& fingerprint);
};

}  // namespace unet_planner
