// "ViTPose: Simple Vision Transformer Baselines for Human Pose Estimation" (Xu et al., NeurIPS
// 2022), under the names of Hugging Face's files.
#include "common/poses/pose_network.hpp"
#include "common/transformers/vit.hpp"
#include "common/transformers/vitpose_sizes.hpp"

namespace {

using tk::Tensor;

constexpr int64_t kPatch = 16;

common::VitPoseSize chosen_size(const tk::Node& options) {
  common::VitPoseSize size = *std::ranges::find(
      common::kVitPoseSizes, options["size"].as<std::string>(), &common::VitPoseSize::name);
  size.width = options["width"].as_or(size.width);
  size.layers = options["layers"].as_or(size.layers);
  if (options["trunk"].as<std::string>() == "dinov2")
    size.heads = std::max<int64_t>(size.width / 64, 1);
  size.heads = options["heads"].as_or(size.heads);
  size.drop_path = options["drop_path"].as_or(size.drop_path);
  return size;
}

/// [B, 3, H, W] to [B, C, H/16, W/16].
class VitTrunk {
 public:
  VitTrunk(const tk::Setup& setup, const tk::Scope& s, const common::VitPoseSize& size)
      : is_dinov2_(setup.options["trunk"].as<std::string>() == "dinov2"),
        input_(tk::parse_size(setup.description["input_size"], "input_size")),
        cells_{input_.height / kPatch, input_.width / kPatch},
        patches_(s / "embeddings" / "patch_embeddings" / "projection",
                 common::input_channels(setup), size.width,
                 {.kernel = kPatch, .stride = kPatch, .padding = is_dinov2_ ? 0 : 2, .bias = true}),
        positions_((s / "embeddings")
                       .declare("position_embeddings", {1, 1 + cells_[0] * cells_[1], size.width},
                                tk::Init::truncated_normal(0.02), TK_STATE_NO_DECAY)) {
    const auto eps = setup.options["eps"].as<double>();
    common::VitLayerOptions layer{.width = size.width,
                                  .heads = size.heads,
                                  .hidden = size.width * setup.options["mlp_ratio"].as<int64_t>(),
                                  .eps = eps};
    if (is_dinov2_) {
      layer.layer_scale = 1;
      class_token_ = (s / "embeddings")
                         .declare("cls_token", {1, 1, size.width}, tk::Init::truncated_normal(0.02),
                                  TK_STATE_NO_DECAY);
      if (size.name != "huge")
        setup.describe.set("backbone", tk::concat("hf:facebook/dinov2-", size.name));
    } else {
      layer.first_norm = "layernorm_before";
      layer.second_norm = "layernorm_after";
    }
    for (int64_t i = 0; i < size.layers; ++i) {
      layer.drop_path = size.drop_path * static_cast<double>(i) /
                        static_cast<double>(std::max<int64_t>(size.layers - 1, 1));
      layers_.push_back(common::VitLayer(s / "encoder" / "layer" / i, layer));
    }
    layers_.push_back(tk::nn::LayerNorm(s / "layernorm", size.width, eps));
    common::describe_vit(setup.describe, "backbone", size.layers, cells_);
  }

  Tensor operator()(const Tensor& image) const {
    if (image.size(2) != input_.height || image.size(3) != input_.width)
      throw tk::BadInput("it knows the positions of an input of ", input_.height, " x ",
                         input_.width, ", and not of ", image.size(2), " x ", image.size(3));
    const int64_t count = cells_[0] * cells_[1];
    const Tensor first = (*positions_).slice(1, 0, 1);
    Tensor x = patches_(image).flatten(2).transpose(1, 2) + (*positions_).slice(1, 1, count + 1);
    if (is_dinov2_) {
      x = tk::cat({(*class_token_ + first).expand({x.size(0), -1, -1}), x}, 1);
      x = layers_(x).slice(1, 1, count + 1);
    } else {
      x = layers_(x + first);  // The position of a class token that it does not have.
    }
    return x.transpose(1, 2).reshape({-1, x.size(2), cells_[0], cells_[1]});
  }

 private:
  bool is_dinov2_;
  tk::Size input_;
  tk::Shape cells_;
  tk::nn::Conv patches_;
  tk::Slot positions_, class_token_;
  tk::nn::Sequential layers_;
};

class VitPose : public common::PoseNetwork {
 public:
  explicit VitPose(const tk::Setup& setup) {
    const int64_t joints = common::describe_pose_task(setup, kPatch);
    const common::VitPoseSize size = chosen_size(setup.options);
    add(VitTrunk(setup, (tk::Scope() / "backbone").backbone(), size));

    const tk::Scope head = tk::Scope() / "head";
    if (setup.options["decoder"].as<std::string>() == "simple") {
      add([](const Tensor& x) {
        return upsample_bilinear2d(relu(x), {4 * x.size(2), 4 * x.size(3)}, false);
      });
      add(common::map_head(head / "conv", size.width, joints, 3));
      return;
    }
    constexpr int64_t kWidth = 256;
    for (const int64_t i : {1, 2}) {  // To H/8 and H/4.
      add(tk::nn::ConvNormAct(head / tk::concat("deconv", i), head / tk::concat("batchnorm", i),
                              i == 1 ? size.width : kWidth, kWidth,
                              {.kernel = 4,
                               .stride = 2,
                               .padding = 1,
                               .transposed = true,
                               .weight_init = tk::Init::normal(0.001)}));
    }
    add(common::map_head(head / "conv", kWidth, joints, 1));
  }
};

}  // namespace

TK_PLUGIN(tk::model<VitPose>("vitpose"))
