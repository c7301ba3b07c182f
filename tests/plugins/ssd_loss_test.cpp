#include <cmath>

#include <ATen/ops/zeros.h>

#include "host/train/objective.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

class SsdLoss : public HostTest {
 protected:
  /// The total, the class term and the box term, for one image with zero box targets.
  Numbers terms(const at::Tensor& logits, const at::Tensor& offsets, const Numbers& labels) {
    const int64_t anchors = std::ssize(labels);
    const Batch batch{{{{"anchor_labels", tensor(labels, {1, anchors}, at::kLong)},
                        {"anchor_offsets", at::zeros({1, anchors, 4})}},
                       {}},
                      {"image"}};
    sums = loss.sum({{{"class_logits", logits}, {"box_offsets", offsets}}, {}}, batch.record, {});
    LossTotals totals;
    totals.add_counts(loss, batch, {});
    totals.add_sums(sums);
    Numbers values;
    for (const auto& [name, value] : totals.terms()) values.push_back(value);
    return values;
  }

  Loss loss{session, {{"use", "ssd_loss"}}, Json::object()};
  Record sums;
};

TEST_F(SsdLoss, ZeroLogitsCostThePublishedAmountAnAnchorOverThePositives) {
  EXPECT_NEAR(terms(at::zeros({1, 6, 81}), at::zeros({1, 6, 4}), {0, 5, 0, 80, 0, 0})[0],
              6 * 3.5957 / 2, 1e-3);
}

TEST_F(SsdLoss, AnAllNegativeBatchIsDividedByOne) {
  EXPECT_THAT(terms(at::zeros({1, 2, 81}), at::zeros({1, 2, 4}).add(9), {0, 0}),
              Near({2 * 3.5957, 2 * 3.5957, 0}, 1e-3));
}

TEST_F(SsdLoss, FollowsTheFocalAndSmoothL1Formulas) {
  const auto p = [](double z) { return 1 / (1 + std::exp(-z)); };
  const auto one = [&](double z) { return -0.75 * std::pow(1 - p(z), 2) * std::log(p(z)); };
  const auto zero = [&](double z) { return -0.25 * std::pow(p(z), 2) * std::log(1 - p(z)); };
  const double focal = one(1) + zero(-2) + zero(0.5) + one(-3);
  const double box = 0.5 * 0.25 + (3 - 0.5) + 0 + (1 - 0.5);
  EXPECT_THAT(terms(tensor({1, -2, 0.5, -3}, {1, 2, 2}),
                    tensor({7, 7, 7, 7, 0.5, -3, 0, 1}, {1, 2, 4}), {0, 1}),
              Near({focal + box, focal, box}));
}

TEST_F(SsdLoss, ExtremeLogitsGiveFiniteValuesAndGradients) {
  const at::Tensor logits = tensor({-1000, 1000, 1000, -1000}, {1, 2, 2}).requires_grad_();
  EXPECT_THAT(terms(logits, at::zeros({1, 2, 4}), {0, 0}), Near({1000, 1000, 0}, 1e-2));
  field(sums, "class").backward();
  EXPECT_THAT(numbers(logits.grad()), Near({-0.75, 0.25, 0, 0}, 1e-3));
}

}  // namespace
}  // namespace toolkit::test
