#include "host/pipeline/plan.hpp"

#include <algorithm>
#include <functional>
#include <limits>

namespace toolkit {
namespace {

constexpr double kImpossible = std::numeric_limits<double>::infinity();

struct Cut {
  double price = kImpossible;
  std::vector<int64_t> lengths;
};

/// The cut with the lowest price. `add(price so far, a block's sum)` never lowers it.
Cut cheapest_cut(std::span<const double> costs, int64_t blocks,
                 const std::function<double(double, double)>& add) {
  std::vector<Cut> best(costs.size() + 1);  // Of each prefix, into the blocks so far.
  best[0].price = 0;
  for (int64_t block = 0; block < blocks; ++block) {
    std::vector<Cut> next(best.size());
    for (size_t begin = 0; begin < costs.size(); ++begin) {
      double sum = 0;
      for (size_t end = begin + 1; end <= costs.size(); ++end) {
        sum += costs[end - 1];
        const double price = add(best[begin].price, sum);
        if (price >= next[end].price) continue;
        next[end] = {price, best[begin].lengths};
        next[end].lengths.push_back(static_cast<int64_t>(end - begin));
      }
    }
    best = std::move(next);
  }
  return best.back();
}

}  // namespace

std::vector<int64_t> balance(std::span<const double> costs, int64_t blocks) {
  const double largest = cheapest_cut(costs, blocks, [](double most, double sum) {
                           return std::max(most, sum);
                         }).price;
  return cheapest_cut(costs, blocks,
                      [&](double squares, double sum) {
                        return sum > largest ? kImpossible : squares + sum * sum;
                      })
      .lengths;
}

std::vector<Pass> passes_of(PipelineOrder order, int64_t micro_batches, int64_t after) {
  const bool drains = order == PipelineOrder::kFillDrain;
  const int64_t ahead = drains ? micro_batches : std::min(micro_batches, after + 1);
  std::vector<Pass> passes;
  for (int64_t tick = 0; tick < micro_batches + ahead; ++tick) {
    if (const int64_t done = tick - ahead; done >= 0)
      passes.push_back({false, drains ? micro_batches - 1 - done : done});
    if (tick < micro_batches) passes.push_back({true, tick});
  }
  return passes;
}

}  // namespace toolkit
