// SSD's prediction layers, and the model that joins them to a variant's features. They give
// "box_offsets" [B, N, 4] and "class_logits" [B, N, classes + 1], with the N anchors in the order
// level, row, column, anchor. Channel 0 of the logits is the background.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "common/boxes/objects.hpp"
#include "common/boxes/ssd_layers.hpp"

namespace common {

/// [B, A * values, H, W] to [B, H * W * A, values].
inline tk::Tensor by_anchor(const tk::Tensor& x, int64_t values) {
  return x.permute({0, 2, 3, 1}).reshape({x.size(0), -1, values});
}

/// Its `bias` is repeated over the outputs.
inline tk::nn::Conv head_conv(const tk::Scope& s, int64_t in, int64_t out, int64_t kernel,
                              const std::vector<double>& bias) {
  const tk::nn::ConvOptions options{.kernel = kernel,
                                    .bias = true,
                                    .weight_init = ssd_weight_init(),
                                    .bias_init = tk::Init::pattern(bias)};
  return {s, in, out, options};
}

/// For each level its own depthwise and pointwise convolution.
class DepthwiseHead {
 public:
  static constexpr const char* kFirstClassBias = "multi_cls_layers.0.3.bias";

  /// `task` is "loc" or "cls". `bias` has one value for each output of an anchor.
  DepthwiseHead(const tk::Scope& scope, const std::string& task,
                const std::vector<SsdLevel>& levels, const std::vector<double>& bias)
      : values_(std::ssize(bias)) {
    for (const auto& [channels, anchors, size] : levels) {
      const tk::Scope s = scope / ("multi_" + task + "_layers") / std::ssize(branches_);
      branches_.push_back({ssd_style(kSlowNorm)(s / 0, s / 1, channels, channels,
                                                {.kernel = 3, .groups = channels}, tk::relu6),
                           head_conv(s / 3, channels, anchors * values_, 1, bias)});
    }
  }

  tk::Tensor operator()(size_t level, const tk::Tensor& x) const {
    return by_anchor(branches_[level](x), values_);
  }

 private:
  int64_t values_;
  std::vector<Sequential> branches_;
};

/// Five 3x3 convolutions that all levels share, with batch norms of each level's own.
class TowerHead {
 public:
  static constexpr const char* kFirstClassBias = "cls_layers.0.bias";

  TowerHead(const tk::Scope& scope, const std::string& task, const std::vector<SsdLevel>& levels,
            const std::vector<double>& bias)
      : values_(std::ssize(bias)),
        last_(head_conv(scope / (task + "_layers") / 0, levels[0].channels,
                        levels[0].anchors * values_, 3, bias)),
        towers_(levels.size()) {
    const tk::Scope s = scope / ("addition_layer_" + task);
    const int64_t width = levels[0].channels;
    for (int64_t depth = 0; depth < 4; ++depth) {
      const Layer shared = head_conv(s / 0 / depth / "features" / 0, width, width, 3, {0});
      for (int64_t level = 0; level < std::ssize(levels); ++level) {
        const tk::nn::BatchNorm norm(s / level / depth / "features" / 1, width, kSlowNorm);
        towers_[level].push_back(Sequential{shared, norm, tk::relu6});
      }
    }
  }

  tk::Tensor operator()(size_t level, const tk::Tensor& x) const {
    return by_anchor(last_(towers_[level](x)), values_);
  }

 private:
  int64_t values_;
  tk::nn::Conv last_;
  std::vector<Sequential> towers_;
};

/// `Features` is made from the setup, lists its `levels`, and turns an image into a map for each.
template <class Features, class Head>
class Ssd {
 public:
  /// Adds "anchor_grids" to the description, from which the codec lays out the anchors.
  explicit Ssd(const tk::Setup& setup)
      : features_(setup),
        boxes_(tk::Scope() / "multi_box", "loc", features_.levels, {0, 0, 0, 0}),
        classes_(tk::Scope() / "multi_box", "cls", features_.levels, class_bias(setup)) {
    for (const SsdLevel& level : features_.levels) {
      const tk::NodeWriter grid = setup.describe["anchor_grids"].append();
      grid.set("height", level.size.height);
      grid.set("width", level.size.width);
      grid.set("anchors", level.anchors);
    }
    const tk::NodeWriter rows = setup.describe["class_rows"];
    rows.set("tensor", std::string("multi_box.") + Head::kFirstClassBias);
    rows.set("each", features_.levels[0].anchors);
    rows.set("besides", features_.levels[0].anchors);  // The background's.
  }

  void forward(const tk::Record& batch, tk::Record& outputs) const {
    const std::vector<tk::Tensor> maps = features_(batch["image"]);
    outputs.set("box_offsets", join(boxes_, maps));
    outputs.set("class_logits", join(classes_, maps));
  }

 private:
  /// Every class starts at the prior and the background at its complement, so that the many
  /// background anchors do not swamp the first steps.
  static std::vector<double> class_bias(const tk::Setup& setup) {
    const auto prior = setup.options["class_prior"].as<double>();
    const double logit = prior > 0 ? std::log(prior / (1 - prior)) : 0;
    std::vector<double> bias{-logit};
    bias.insert(bias.end(), class_names(setup.description).size(), logit);
    return bias;
  }

  static tk::Tensor join(const Head& head, const std::vector<tk::Tensor>& maps) {
    std::vector<tk::Tensor> levels;
    levels.reserve(maps.size());
    for (size_t i = 0; i < maps.size(); ++i) levels.push_back(head(i, maps[i]));
    return cat(levels, 1);
  }

  Features features_;
  Head boxes_;
  Head classes_;
};

}  // namespace common
