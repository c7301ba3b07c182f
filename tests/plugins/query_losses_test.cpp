// The figures are transformers' for DETR, and those of its authors' code for D-FINE and RF-DETR.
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

  void expect_figures(const std::string& loss, const Record& outputs, const Json& figures,
                      const Json& description = Json::object()) {
    expect_terms(loss, outputs, batch_of(figures["targets"]), figures["terms"], description)
        .backward();
    for (const auto& [name, expected] : figures["gradients"].items()) {
      const at::Tensor gradient = field(outputs, name).grad();
      if (!gradient.defined() && expected[0] == 0) continue;
      expect_gradient(name, gradient, expected, 1e-4 * expected[0].get<double>());
    }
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

TEST_P(QueryLosses, RfdetrsTermsAndGradientsAreThoseOfItsAuthorsWithAndWithoutMasks) {
  for (const char* kind : {"boxes", "masks"}) {
    SCOPED_TRACE(kind);
    const Json figures = figures_of("rfdetr_loss")[kind][GetParam()];
    Record outputs = outputs_of(figures);
    // Of this one, training reads only the size of a group.
    outputs.set({"logits", field(outputs, "layer_logits").select(1, 0).chunk(2, 1)[0].detach()});
    expect_figures("rfdetr_loss", outputs, figures, {{"query_groups", 2}});
  }
}

class MaskLoss : public QueryTest {
 protected:
  /// The terms for one query with those logits [32, 32], and an object with those runs.
  Record terms(const std::string& points, const at::Tensor& logits, const Json& runs) {
    Record outputs;
    outputs.set({"logits", tensor({0}, {1, 1, 1})});
    outputs.set({"pred_boxes", tensor({0.5, 0.5, 0.1, 0.1}, {1, 1, 4})});
    outputs.set({"mask_queries", tensor({1}, {1, 1, 1})});
    outputs.set({"mask_features", logits.reshape({1, 1, 32, 32})});
    Json targets = yaml("[{boxes: [[0.5, 0.5, 0.1, 0.1]], labels: [0], mask_size: [32, 32]}]");
    targets[0]["masks"] = runs;
    const Loss loss(session, {{"use", "rfdetr_loss"}, {"mask_points", points}}, Json::object());
    return loss.sum(outputs, batch_of(targets).record, {});
  }
  static at::Tensor nothing() { return tensor(Numbers(1024, -100), {32, 32}); }
};

TEST_F(MaskLoss, AnObjectWithoutAnOutlineAddsNothing) {
  for (const char* points : {"uncertain", "boxes"}) {
    const Record sums = terms(points, nothing().neg(), Json::array());
    EXPECT_EQ(field(sums, "mask").item<double>(), 0);
    EXPECT_EQ(field(sums, "dice").item<double>(), 0);
    EXPECT_GT(field(sums, "class").item<double>(), 0);
  }
}

TEST_F(MaskLoss, AroundBoxesItIsTheDiceOfTheAreasHoweverSmallTheObject) {
  const Json square = yaml("[0, 8, 20, 23, 0, 9, 20, 23, 0, 10, 20, 23]");
  const at::Tensor logits = nothing();
  const auto dice = [&] {
    return 1 - field(terms("boxes", logits, square), "dice").item<double>() / 5;
  };
  EXPECT_NEAR(dice(), 0, 0.01);
  // Interpolation rounds its corners off.
  logits.slice(0, 8, 11).slice(1, 20, 23).fill_(100);
  EXPECT_NEAR(dice(), 1, 0.03);
  logits.slice(0, 25, 28).slice(1, 2, 8).fill_(100);
  EXPECT_NEAR(dice(), 2.0 * 9 / (9 + 27), 0.03);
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
