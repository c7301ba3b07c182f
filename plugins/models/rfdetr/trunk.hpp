#pragma once

#include "common/transformers/rfdetr_sizes.hpp"
#include "common/transformers/vit.hpp"

namespace rfdetr {

/// DINOv2, most of whose layers attend only within windows.
class Trunk {
 public:
  Trunk(const tk::Scope& s, const common::RfdetrShape& shape, int64_t channels);

  int64_t channels() const { return width_ * std::ssize(stages_); }

  /// From [B, channels, H, W] to the stages' maps side by side, [B, H / patch, W / patch, C]. An
  /// image that does not divide into the windows' patches is first stretched to the nearest that
  /// does.
  tk::Tensor operator()(tk::Tensor image) const;

 private:
  /// The table's rows for a map of that size, [height, width, C].
  tk::Tensor positions(int64_t height, int64_t width) const;

  int64_t width_, patch_, windows_, table_;
  tk::Shape stages_;
  tk::nn::Conv embed_;
  tk::Slot class_token_, positions_;
  std::vector<common::VitLayer> layers_;
  tk::nn::LayerNorm norm_;
};

}  // namespace rfdetr
