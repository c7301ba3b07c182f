// "Deep High-Resolution Representation Learning for Human Pose Estimation" (Sun et al., CVPR 2019).
#include "common/poses/pose_network.hpp"

namespace {

using tk::Scope;
using tk::Tensor;
using tk::nn::Layer;
using tk::nn::Sequential;
using Branches = std::vector<Tensor>;  // Branch b is [B, widths[b], H / 2^(b + 2), W / 2^(b + 2)].
using Widths = std::vector<int64_t>;

const common::UnitStyle kUnit{.weight_init = tk::Init::normal(0.001)};

/// From branch `from` to the size and width of branch `to`.
Layer exchange(const Scope& s, const Widths& widths, int64_t from, int64_t to) {
  if (from > to) {
    return Sequential{kUnit(s / 0, s / 1, widths[from], widths[to], {}, nullptr),
                      [shift = from - to](const Tensor& x) {
                        return upsample_nearest2d(x, {x.size(2) << shift, x.size(3) << shift});
                      }};
  }
  Sequential steps;
  for (int64_t n = 0; n < to - from; ++n) {
    const bool last = n + 1 == to - from;
    steps.push_back(kUnit(s / n / 0, s / n / 1, widths[from], widths[last ? to : from],
                          {.kernel = 3, .stride = 2}, last ? nullptr : tk::relu));
  }
  return steps;
}

/// Blocks on each branch, and then each of the first `outputs` gets the sum of all.
class Module {
 public:
  Module(const Scope& s, const Widths& widths, const Widths& blocks, bool bottleneck,
         int64_t outputs)
      : branches_(widths.size()), exchanges_(outputs) {
    const auto block = bottleneck ? common::bottleneck : common::basic_block;
    for (int64_t b = 0; b < std::ssize(widths); ++b) {
      for (int64_t n = 0; n < blocks[b]; ++n)
        branches_[b].push_back(block(s / "branches" / b / n, {widths[b], widths[b]}, kUnit));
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
  std::vector<Sequential> branches_;
  std::vector<std::vector<Layer>> exchanges_;
};

/// Fits each branch to its new width, and grows one more from the coarsest.
auto transition(const Scope& s, const Widths& before, const Widths& after) {
  std::vector<Sequential> layers(after.size());
  const int64_t last = std::ssize(before);
  for (int64_t b = 0; b < last; ++b) {
    if (before[b] != after[b])
      layers[b].push_back(kUnit(s / b / 0, s / b / 1, before[b], after[b], {.kernel = 3}));
  }
  layers[last].push_back(kUnit(s / last / 0 / 0, s / last / 0 / 1, before.back(), after[last],
                               {.kernel = 3, .stride = 2}));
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
    const int64_t joints = common::describe_pose_task(setup);
    const auto modules = setup.options["modules"].list<int64_t>();
    const auto kernel = setup.options["last_kernel"].as<int64_t>();
    if (modules.size() != 3 || kernel == 2)
      throw tk::BadInput("modules must be three numbers, and last_kernel 1 or 3");
    const auto channels = common::input_channels(setup);
    stem_ = {kUnit(top("conv1"), top("bn1"), channels, 64, {.kernel = 3, .stride = 2}),
             kUnit(top("conv2"), top("bn2"), 64, 64, {.kernel = 3, .stride = 2})};
    for (int64_t n = 0; n < 4; ++n)
      stem_.push_back(common::bottleneck(top("layer1") / n, {n == 0 ? 64 : 256, 256}, kUnit));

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
  Sequential stem_;
  std::vector<std::function<Branches(Branches)>> steps_;
  Layer head_;
};

}  // namespace

TK_PLUGIN(tk::model<HrNet>("hrnet"))
