#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

#include "support/volume_test.hpp"

namespace toolkit::test {
namespace {

class DiceFocal : public VolumeTest {
 protected:
  /// The two sums, with the gradient of their total left in `logits`.
  Numbers sums(at::Tensor& logits, const at::Tensor& mask, const Numbers& annotated = {}) {
    logits = logits.detach().to(at::kFloat).requires_grad_();
    Record batch{{{"mask", mask}}, {}};
    if (!annotated.empty()) batch.set({"annotated", tensor(annotated, {-1, 2}, at::kByte)});
    const Loss loss(session, {{"use", "dice_focal"}},
                    yaml("{classes: [a, b], class_weights: [2, 1, 1.5]}"));
    const Record terms = loss.sum({{{"logits", logits}}, {}}, batch, {});
    field(terms, "dice").add(field(terms, "focal")).backward();
    return {numbers(terms, "dice")[0], numbers(terms, "focal")[0]};
  }
};

TEST_F(DiceFocal, AgreesWithMonaiInValueAndGradient) {
  for (const Json& expected : monai["losses"]) {
    const Sizes sizes = expected["shape"];
    Sizes shape = sizes;
    shape.insert(shape.begin(), {2, 3});
    at::Tensor logits = wave(shape, 0.7).mul(3);
    const Numbers found = sums(logits, at::stack({blobs(sizes, 0), blobs(sizes, 1)}), {1, 1, 1, 0});
    EXPECT_THAT((Numbers{found[0] / 2, found[1] / 2}),
                Near({expected["dice"], expected["focal"]}, 1e-6));
    EXPECT_THAT(numbers(logits.grad().div(2).flatten().slice(0, 0, INT64_MAX, 37)),
                Near(expected["gradient"], 1e-8));
  }
}

TEST_F(DiceFocal, AVolumeThatIsScoredInPartsHasTheLossThatTrainingGivesItWhole) {
  const Record outputs{{{"logits", wave({2, 3, 41, 50, 60}, 0.7).mul(3).to(at::kFloat)}}, {}};
  const Record batch{{{"mask", at::stack({blobs({41, 50, 60}, 0), blobs({41, 50, 60}, 1)})}}, {}};
  const Loss loss(session, {{"use", "dice_focal"}}, yaml("{classes: [a, b]}"));
  const Record whole = loss.sum(outputs, batch, {.training = true});
  const Record parts = loss.sum(outputs, batch, {});
  for (const char* term : {"dice", "focal"})
    EXPECT_THAT(numbers(parts, term), Near(numbers(whole, term)));
}

TEST_F(DiceFocal, AnUnannotatedOrganGetsNoGradientAsBackground) {
  // Organ b is not annotated, so its voxels are labelled 0. The network is unsure between the two.
  const at::Tensor mask = blobs({6, 7, 8}, 0).eq(1).to(at::kByte).unsqueeze(0);
  const at::Tensor either = wave({1, 1, 6, 7, 8}, 0.7);
  at::Tensor logits = at::cat({either, wave({1, 1, 6, 7, 8}, 0.2), either}, 1);
  const auto push_to_background = [&] {
    return logits.grad()[0][2].sub(logits.grad()[0][0]).masked_select(mask[0][0].eq(0));
  };
  sums(logits, mask, {1, 0});
  EXPECT_EQ(push_to_background().abs().max().item<double>(), 0);
  EXPECT_GT(logits.grad()[0][1].abs().min().item<double>(), 0);
  sums(logits, mask, {1, 1});
  EXPECT_GT(push_to_background().min().item<double>(), 0);
}

TEST_F(DiceFocal, IgnoredVoxelsCountAsIfTheyWereNotThere) {
  at::Tensor logits = wave({1, 3, 10, 12}, 0.7);
  const at::Tensor mask = blobs({10, 12}, 0).unsqueeze(0);
  at::Tensor part = logits.slice(2, 0, 6);
  const Numbers expected = sums(part, mask.slice(2, 0, 6));
  mask.slice(2, 6).fill_(255);
  EXPECT_THAT(sums(logits, mask), Near(expected, 1e-6));
  EXPECT_EQ(logits.grad().slice(2, 6).abs().max().item<double>(), 0);
  EXPECT_TRUE(std::isfinite(sums(logits, mask.fill_(255))[1]));
}

TEST_F(DiceFocal, AVoxelOfTwoOrgansIsATargetOfBoth) {
  at::Tensor logits = at::zeros({1, 3, 1, 1});
  // Each organ has p = 1/3 and y = 1, and the background y = 0.
  const double focal = 0.5 * (4.0 / 9) * std::log(3.0);
  EXPECT_THAT(sums(logits, tensor({1, 2}, {1, 2, 1, 1}, at::kByte)),
              Near({(2 * 1 + 2.5 * 0.5) / 3, 2.5 * focal / 3}, 1e-4));
}

}  // namespace
}  // namespace toolkit::test
