// "Deep High-Resolution Representation Learning for Human Pose Estimation" (Sun et al., CVPR 2019).
#include "common/poses/pose_network.hpp"

namespace {

using common::Layer;
using tk::Scope;
using tk::Tensor;
using Branches = std::vector<Tensor>;  // Branch b is [B, widths[b], H / 2^(b + 2), W / 2^(b + 2)].
using Widths = std::vector<int64_t>;

Layer in_turn(std::vector<Layer> layers) {
  return [layers = std::move(layers)](Tensor x) {
    for (const Layer& layer : layers) x = layer(x);
    return x;
  };
}

Layer conv_norm(const Scope& conv, const Scope& norm, int64_t in, int64_t out, int64_t kernel,
                int64_t stride = 1) {
  return in_turn(
      {tk::nn::Conv(conv, in, out,
                    {.kernel = kernel, .stride = stride, .weight_init = tk::Init::normal(0.001)}),
       tk::nn::BatchNorm(norm, out)});
}

Layer block(const Scope& s, int64_t in, int64_t out, bool bottleneck) {
  const auto conv = [&](int n, int64_t from, int64_t to, int64_t kernel) {
    return conv_norm(s / tk::concat("conv", n), s / tk::concat("bn", n), from, to, kernel);
  };
  const Layer body = bottleneck
                         ? in_turn({conv(1, in, out / 4, 1), tk::relu, conv(2, out / 4, out / 4, 3),
                                    tk::relu, conv(3, out / 4, out, 1)})
                         : in_turn({conv(1, in, out, 3), tk::relu, conv(2, out, out, 3)});
  const Layer shortcut =
      in == out ? in_turn({}) : conv_norm(s / "downsample" / 0, s / "downsample" / 1, in, out, 1);
  return [=](const Tensor& x) { return relu(body(x) + shortcut(x)); };
}

/// From branch `from` to the size and width of branch `to`.
Layer exchange(const Scope& s, const Widths& widths, int64_t from, int64_t to) {
  if (from > to) {
    return in_turn({conv_norm(s / 0, s / 1, widths[from], widths[to], 1),
                    [shift = from - to](const Tensor& x) {
                      return upsample_nearest2d(x, {x.size(2) << shift, x.size(3) << shift});
                    }});
  }
  std::vector<Layer> steps;
  for (int64_t n = 0; n < to - from; ++n) {
    if (n > 0) steps.emplace_back(tk::relu);
    steps.push_back(
        conv_norm(s / n / 0, s / n / 1, widths[from], widths[n + 1 < to - from ? from : to], 3, 2));
  }
  return in_turn(steps);
}

/// Blocks on each branch, and then each of the first `outputs` gets the sum of all.
class Module {
 public:
  Module(const Scope& s, const Widths& widths, const Widths& blocks, bool bottleneck,
         int64_t outputs)
      : exchanges_(outputs) {
    for (int64_t b = 0; b < std::ssize(widths); ++b) {
      std::vector<Layer> layers;
      layers.reserve(blocks[b]);
      for (int64_t n = 0; n < blocks[b]; ++n)
        layers.push_back(block(s / "branches" / b / n, widths[b], widths[b], bottleneck));
      branches_.push_back(in_turn(layers));
      for (int64_t to = 0; to < outputs; ++to)
        exchanges_[to].push_back(exchange(s / "fuse_layers" / to / b, widths, b, to));
    }
  }

  Branches operator()(Branches x) const {
    for (size_t b = 0; b < x.size(); ++b) x[b] = branches_[b](x[b]);
    Branches fused;
    for (const std::vector<Layer>& row : exchanges_) {
      Tensor total = row[0](x[0]);
      for (size_t b = 1; b < x.size(); ++b) total = total + row[b](x[b]);
      fused.push_back(relu(total));
    }
    return fused;
  }

 private:
  std::vector<Layer> branches_;
  std::vector<std::vector<Layer>> exchanges_;
};

/// Fits each branch to its new width, and grows one more from the coarsest.
auto transition(const Scope& s, const Widths& before, const Widths& after) {
  std::vector<Layer> layers;
  const int64_t last = std::ssize(before);
  layers.reserve(after.size());
  for (int64_t b = 0; b < last; ++b) {
    layers.push_back(
        before[b] == after[b]
            ? in_turn({})
            : in_turn({conv_norm(s / b / 0, s / b / 1, before[b], after[b], 3), tk::relu}));
  }
  layers.push_back(in_turn(
      {conv_norm(s / last / 0 / 0, s / last / 0 / 1, before.back(), after[last], 3, 2), tk::relu}));
  return [layers](Branches x) {
    x.push_back(x.back());
    for (size_t b = 0; b < x.size(); ++b) x[b] = layers[b](x[b]);
    return x;
  };
}

class HrNet {
 public:
  explicit HrNet(const tk::Setup& setup)
      : pretrained_(setup.options["pretrained_layers"].list<std::string>()) {
    const int64_t joints = common::settle_pose_task(setup);
    const auto modules = setup.options["modules"].list<int64_t>();
    const auto kernel = setup.options["last_kernel"].as<int64_t>();
    if (modules.size() != 3 || kernel == 2)
      throw tk::BadInput("modules must be three numbers, and last_kernel 1 or 3");
    const auto channels = common::input_channels(setup);
    std::vector<Layer> stem{conv_norm(top("conv1"), top("bn1"), channels, 64, 3, 2), tk::relu,
                            conv_norm(top("conv2"), top("bn2"), 64, 64, 3, 2), tk::relu};
    for (int64_t n = 0; n < 4; ++n)
      stem.push_back(block(top("layer1") / n, n == 0 ? 64 : 256, 256, true));
    stem_ = in_turn(stem);

    Widths widths{256};
    for (int64_t stage = 2; stage <= 4; ++stage) {
      Widths next = setup.options[tk::concat("channels", stage)].list<int64_t>();
      const auto blocks = setup.options[tk::concat("blocks", stage)].list<int64_t>();
      if (std::ssize(next) != stage || std::ssize(blocks) != stage)
        throw tk::BadInput("channels", stage, " and blocks", stage, " must each be ", stage,
                           " numbers");
      const bool bottleneck =
          std::ranges::count(setup.options["bottleneck_stages"].list<int64_t>(), stage) != 0;
      for (int64_t& width : next) width *= bottleneck ? 4 : 1;
      steps_.emplace_back(transition(top(tk::concat("transition", stage - 1)), widths, next));
      widths = next;
      for (int64_t m = 0; m < modules[stage - 2]; ++m) {
        const bool is_last = stage == 4 && m + 1 == modules[2];
        steps_.emplace_back(Module(top(tk::concat("stage", stage)) / m, widths, blocks, bottleneck,
                                   is_last ? 1 : stage));
      }
    }
    head_ = common::map_head(Scope() / "final_layer", widths[0], joints, kernel);
    setup.describe.set("backbone", tk::concat("hf:timm/hrnet_w", widths[0], ".ms_in1k"));
  }

  void forward(const tk::Record& batch, tk::Record& outputs) const {
    Branches x{stem_(batch["image"])};
    for (const auto& step : steps_) x = step(x);
    outputs.set("heatmaps", head_(x[0]), TK_ROLE_HEATMAP);
  }

 private:
  Scope top(const std::string& name) const {
    const bool loaded =
        std::ranges::count(pretrained_, "*") + std::ranges::count(pretrained_, name) > 0;
    return (loaded ? Scope().backbone() : Scope()) / name;
  }

  std::vector<std::string> pretrained_;
  Layer stem_;
  std::vector<std::function<Branches(Branches)>> steps_;
  Layer head_;
};

}  // namespace

TK_PLUGIN(tk::model<HrNet>("hrnet"))
