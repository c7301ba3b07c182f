// The trunks that a detector may choose among.
#pragma once

#include "common/backbones/res2net.hpp"

namespace common {

/// Gives maps at strides 4, 8, 16 and 32.
struct Backbone {
  std::function<std::array<tk::Tensor, 4>(const tk::Tensor&)> maps;
  tk::Shape channels;
  std::string weights;  ///< Those from ImageNet.
};

/// resnet18, resnet34, resnet50, resnet101 or res2net50.
inline Backbone residual_backbone(const tk::Scope& s, const std::string& name, int64_t channels) {
  const tk::Shape wide{256, 512, 1024, 2048};
  if (name == "res2net50") return {res2net50(s, channels), wide, "hf:timm/res2net50d.in1k"};
  const bool is_basic = name == "resnet18" || name == "resnet34";
  const tk::Shape widths = is_basic ? tk::Shape{64, 128, 256, 512} : wide;
  std::array<int64_t, 4> depths{3, 4, name == "resnet101" ? 23 : 6, 3};
  if (name == "resnet18") depths.fill(2);
  return {Trunk(s, resnet_stem(s, channels), depths, is_basic ? basic_block : bottleneck, {},
                widths[0]),
          widths, "hf:timm/" + name + ".a1_in1k"};
}

}  // namespace common
