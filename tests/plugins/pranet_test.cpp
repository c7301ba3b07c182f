#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/rand.h>

#include "host/train/schedule.hpp"
#include "support/golden.hpp"

namespace toolkit::test {
namespace {

class PraNet : public HostTest {
 protected:
  Model model(const std::string& backbone, int64_t size = 352) {
    return {session,
            {{"use", "pranet"}, {"trunk", backbone}},
            {{"channels", 3}, {"input_size", {size}}}};
  }
};

TEST_F(PraNet, MatchesTheOriginalInBothModesAndInItsGradients) {
  Model network = model("res2net50");
  expect_golden(network, Json::parse(read_text(TOOLKIT_SOURCE_FOLDER "/tests/parity/pranet.json")));
}

TEST_F(PraNet, BothVariantsHaveThePublishedCountsAndTheirOwnImageNetWeights) {
  const Model res2net = model("res2net50");
  EXPECT_EQ(res2net.state().parameter_count(), 30'498'319);
  EXPECT_EQ(res2net.state().slots().size(), 920);
  EXPECT_EQ(res2net.description()["backbone"], "hf:timm/res2net50d.in1k");
  const Model resnet = model("resnet50");
  EXPECT_EQ(resnet.state().parameter_count(), 30'336'999);
  EXPECT_EQ(resnet.state().slots().size(), 716);
  EXPECT_EQ(resnet.description()["backbone"], "hf:timm/resnet50.a1_in1k");
  for (const Slot& slot : res2net.state().slots()) {
    EXPECT_EQ("resnet." + slot.backbone_name.value_or("") == slot.name,
              slot.name.starts_with("resnet."))
        << slot.name;
  }
}

TEST_F(PraNet, ASizeThatIsNoMultipleOf32IsRefusedWithTheNearestOnes) {
  EXPECT_THAT(refusal([&] { model("res2net50", 500); }), HasSubstr("500 is not; use 480 or 512"));
}

TEST_F(PraNet, TheRateDropsOnceAtEpochFiftyCountedFromOne) {
  const Schedule schedule =
      Schedule::from(recipe("pranet", "{data: {path: /d}, train: {epochs: 120}}"), 1);
  const Numbers rates{schedule.rate(48), schedule.rate(49), schedule.rate(51), schedule.rate(98),
                      schedule.rate(99)};
  EXPECT_THAT(rates, Near({1e-4, 1e-5, 1e-5, 1e-5, 1e-6}, 1e-15));
}

class StructureLoss : public HostTest {
 protected:
  /// The plugin's sum for one of two maps, and its gradient.
  std::pair<double, Numbers> ours(const std::string& options) {
    const Loss loss(session, yaml("{use: structure_loss, " + options + "}"), Json::object());
    const Record sums =
        loss.sum({{{"other", logits.neg()}, {"map", logits}}, {}}, {{{"mask", target}}, {}}, {});
    EXPECT_EQ(sums.fields.size(), 2);
    return with_gradient(field(sums, "map"));
  }

  /// The formula, with a naive box filter.
  std::pair<double, Numbers> naive(bool weighted, int64_t window) const {
    const auto total = [](const at::Tensor& maps) { return maps.sum({1, 2, 3}); };
    const at::Tensor weight =
        at::avg_pool2d(target, window, 1, window / 2).sub(target).abs().mul(5).add(1);
    const at::Tensor errors =
        at::binary_cross_entropy_with_logits(logits, target, {}, {}, at::Reduction::None);
    const at::Tensor bce = weighted ? total(weight.mul(errors)).div(total(weight)) : errors.mean();
    const at::Tensor shared = total(weight.mul(logits.sigmoid()).mul(target));
    const at::Tensor both = total(weight.mul(logits.sigmoid().add(target)));
    return with_gradient(bce.add(1).sub(shared.add(1).div(both.sub(shared).add(1))).sum());
  }

  std::pair<double, Numbers> with_gradient(const at::Tensor& sum) const {
    logits.mutable_grad().reset();
    sum.backward();
    return {sum.item<double>(), numbers(logits.grad())};
  }

  at::Tensor logits = at::rand({3, 1, 20, 45}).sub(0.5).mul(12).requires_grad_();
  at::Tensor target = at::rand({3, 1, 20, 45}).sub(0.3).mul(2).clamp(0, 1);
};

TEST_F(StructureLoss, IsTrulyWeightedUnlessThePlainTermIsAskedFor) {
  for (const auto& [options, weighted, window] :
       {std::tuple{"", true, 31}, {"bce: plain", false, 31}, {"window: 3", true, 3}}) {
    const auto [value, gradient] = ours(options);
    const auto [expected_value, expected_gradient] = naive(weighted, window);
    EXPECT_NEAR(value, expected_value, 1e-5) << options;
    EXPECT_THAT(gradient, Near(expected_gradient, 1e-8)) << options;
  }
  EXPECT_NE(ours("").second, ours("bce: plain").second);
}

}  // namespace
}  // namespace toolkit::test
