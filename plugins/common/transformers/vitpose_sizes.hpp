// ViTPose's published sizes, which its model and the importer of its folders both need.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace common {

struct VitPoseSize {
  std::string_view name;
  int64_t width, layers, heads;
  double drop_path;
};

inline constexpr std::array<VitPoseSize, 4> kVitPoseSizes{{{"small", 384, 12, 12, 0.1},
                                                           {"base", 768, 12, 12, 0.3},
                                                           {"large", 1024, 24, 16, 0.5},
                                                           {"huge", 1280, 32, 16, 0.55}}};

}  // namespace common
