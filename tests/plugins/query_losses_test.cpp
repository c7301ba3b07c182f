// The figures are transformers' for DETR, and those of its authors' code for D-FINE.
#include <numeric>

#include "common/boxes/assignment.hpp"
#include "support/query_test.hpp"

namespace toolkit::test {
namespace {

/// By trying every pairing, in a square that is filled up with costs of 0.
double least_total_cost(const Numbers& costs, int64_t rows, int64_t columns) {
  std::vector<int64_t> order(std::max(rows, columns));
  std::iota(order.begin(), order.end(), 0);
  double least = HUGE_VAL;
  do {
    double total = 0;
    for (int64_t row = 0; row < rows; ++row)
      total += order[row] < columns ? costs[row * columns + order[row]] : 0;
    least = std::min(least, total);
  } while (std::next_permutation(order.begin(), order.end()));
  return least;
}

void expect_cheapest_assignment(const Numbers& costs, int64_t rows, int64_t columns) {
  const std::vector<int64_t> chosen = common::assign(costs, rows, columns);
  ASSERT_EQ(std::ssize(chosen), rows);
  std::vector<bool> taken(columns);
  double total = 0;
  for (int64_t row = 0; row < rows; ++row) {
    if (chosen[row] == common::kUnassigned) continue;
    EXPECT_FALSE(taken.at(chosen[row]));
    taken[chosen[row]] = true;
    total += costs[row * columns + chosen[row]];
  }
  EXPECT_EQ(std::ranges::count(taken, true), std::min(rows, columns));
  EXPECT_NEAR(total, least_total_cost(costs, rows, columns), 1e-9);
}

TEST(Assignment, IsTheCheapestOfAllPairingsInAnyShapeWithOrWithoutTies) {
  for (int64_t trial = 0; trial < 196; ++trial) {
    const int64_t rows = trial % 7;
    const int64_t columns = trial / 7 % 7;
    SCOPED_TRACE(fmt::format("trial {}: {} by {}", trial, rows, columns));
    const at::Tensor costs = formula_noise(std::to_string(trial), {rows, columns});
    expect_cheapest_assignment(numbers(costs), rows, columns);
    expect_cheapest_assignment(numbers(costs.mul(2).round()), rows, columns);
  }
}

class QueryLosses : public QueryTest, public ::testing::WithParamInterface<std::string> {
 protected:
  static Record outputs_of(const Json& figures) {
    Record outputs;
    for (const auto& [name, formula] : figures["outputs"].items()) {
      const at::Tensor values =
          formula_noise(name, formula[0].get<std::vector<int64_t>>()).mul(formula[1].get<double>());
      outputs.set({name, values.add(tensor(formula[2], {-1})).to(at::kFloat).requires_grad_()});
    }
    return outputs;
  }

  void expect_figures(const std::string& loss, const Record& outputs, const Json& figures) {
    expect_terms(loss, outputs, batch_of(figures["targets"]), figures["terms"]).backward();
    for (const auto& [name, expected] : figures["gradients"].items())
      expect_gradient(name, field(outputs, name).grad(), expected,
                      1e-4 * expected[0].get<double>());
  }

  const Json golden = figures_of("query_losses");
};

// An image without objects among others; one with more objects than queries; no objects at all.
INSTANTIATE_TEST_SUITE_P(Batches, QueryLosses, ::testing::Values("usual", "crowded", "empty"),
                         [](const auto& each) { return each.param; });

TEST_P(QueryLosses, DetrsTermsAndGradientsAreThoseOfTransformers) {
  const Json& figures = golden["detr_loss"][GetParam()];
  expect_figures("detr_loss", outputs_of(figures), figures);
}

TEST_P(QueryLosses, DfinesTermsAndGradientsAreThoseOfItsAuthors) {
  const Json& figures = golden["dfine_loss"][GetParam()];
  Record outputs = outputs_of(figures);
  // Of this one, training reads only the shape.
  outputs.set({"logits", field(outputs, "proposal_logits").detach()});
  const int64_t images = std::ssize(figures["targets"]);
  outputs.set({"bin_shifts", tensor(golden["bin_shifts"], {1, -1}).expand({images, -1})});
  expect_figures("dfine_loss", outputs, figures);
}

using MatchabilityLoss = QueryTest;

TEST_F(MatchabilityLoss, GivesAPoorMatchFullWeightAndALowerTarget) {
  // The first query overlaps the object by a quarter, and the second not at all.
  Record outputs;
  outputs.set({"logits", tensor({std::log(0.2 / 0.8), std::log(0.36 / 0.64)}, {1, 2, 1})});
  outputs.set({"pred_boxes", tensor({0.3, 0.3, 0.1, 0.1, 0.9, 0.9, 0.1, 0.1}, {1, 2, 4})});
  const Loss loss(session, yaml("{use: dfine_loss, class_term: matchability}"), Json::object());
  const Record sums = loss.sum(
      outputs, batch_of(yaml("[{boxes: [[0.3, 0.3, 0.2, 0.2]], labels: [0]}]")).record, {});
  EXPECT_NEAR(field(sums, "class").item<double>(),
              -0.125 * std::log(0.2) - 0.875 * std::log(0.8) - 0.216 * std::log(0.64), 1e-5);
}

}  // namespace
}  // namespace toolkit::test
