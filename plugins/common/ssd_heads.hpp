// The prediction layers that the SSD variants without a feature pyramid share.
#pragma once

#include <cmath>
#include <vector>

#include "common/geometry.hpp"
#include "toolkit/sdk.hpp"

namespace common {

/// One feature map that boxes are predicted from.
struct SsdLevel {
  int64_t channels;
  int64_t anchors;  ///< In each cell.
  Size size;
};

inline tk::Init ssd_weight_init() { return tk::Init::truncated_normal(0.02); }

/// Gives "box_offsets" [B, N, 4] and "class_logits" [B, N, classes + 1], with the N anchors in the
/// order level, row, column, anchor. Channel 0 of the logits is the background.
class SsdHeads {
 public:
  /// Adds "anchor_grids" to the description, from which the codec lays out the anchors.
  SsdHeads(const tk::Scope& scope, const std::vector<SsdLevel>& levels, int64_t classes,
           double class_prior, const tk::NodeWriter& description) {
    // Every class starts at the prior and the background at its complement, so that the many
    // background anchors do not swamp the first steps.
    const double logit = class_prior > 0 ? std::log(class_prior / (1 - class_prior)) : 0;
    std::vector<double> class_bias{-logit};
    class_bias.insert(class_bias.end(), classes, logit);

    for (int64_t i = 0; i < std::ssize(levels); ++i) {
      box_branches_.emplace_back(scope / "multi_loc_layers" / i, levels[i], std::vector(4, 0.0));
      class_branches_.emplace_back(scope / "multi_cls_layers" / i, levels[i], class_bias);
      const tk::NodeWriter grid = description["anchor_grids"].append();
      grid.set("height", levels[i].size.height);
      grid.set("width", levels[i].size.width);
      grid.set("anchors", levels[i].anchors);
    }
  }

  void operator()(const std::vector<tk::Tensor>& maps, tk::Record& outputs) const {
    outputs.set("box_offsets", join(box_branches_, maps));
    outputs.set("class_logits", join(class_branches_, maps));
  }

 private:
  struct Branch {
    /// `bias` has one value for each output of an anchor.
    Branch(const tk::Scope& scope, const SsdLevel& level, const std::vector<double>& bias)
        : values(std::ssize(bias)),
          depthwise(scope / 0, level.channels, level.channels,
                    {.kernel = 3, .groups = level.channels, .weight_init = ssd_weight_init()}),
          norm(scope / 1, level.channels, {.eps = 1e-3, .momentum = 0.03, .count_batches = false}),
          pointwise(scope / 3, level.channels, level.anchors * values,
                    {.bias = true,
                     .weight_init = ssd_weight_init(),
                     .bias_init = tk::Init::pattern(bias)}) {}

    tk::Tensor operator()(const tk::Tensor& x) const {
      const tk::Tensor y = pointwise(relu6(norm(depthwise(x))));          // [B, A * values, H, W]
      return reshape(permute(y, {0, 2, 3, 1}), {x.size(0), -1, values});  // [B, H * W * A, values]
    }

    int64_t values;
    tk::nn::Conv depthwise;
    tk::nn::BatchNorm norm;
    tk::nn::Conv pointwise;
  };

  static tk::Tensor join(const std::vector<Branch>& branches, const std::vector<tk::Tensor>& maps) {
    std::vector<tk::Tensor> levels;
    levels.reserve(maps.size());
    for (size_t i = 0; i < maps.size(); ++i) levels.push_back(branches[i](maps[i]));
    return cat(levels, 1);
  }

  std::vector<Branch> box_branches_;
  std::vector<Branch> class_branches_;
};

}  // namespace common
