#include <algorithm>

#include "toolkit/sdk.hpp"

namespace {

struct FitPraNet {
  /// An empty plan passes the data on to the next planner. The host keeps what the user has set.
  static void plan(const tk::Node& situation, const std::vector<tk::Record>& samples,
                   const tk::NodeWriter& plan) {
    if (samples.empty() || situation["description"]["classes"].size() > 1) return;
    int64_t side = 352;
    for (const tk::Record& sample : samples) {
      if (!sample.has("mask.shape")) return;
      const auto shape = sample["image.shape"].values<int64_t>();  // Channels, height, width.
      if (shape.size() != 3) return;
      side = std::min({side, shape[1], shape[2]});
    }
    plan.set("plugin", "pranet");
    plan["reasons"].set("plugin", "The labels are masks of one class.");

    plan["recipe"].set("input_size", std::max<int64_t>(side / 32, 1) * 32);
    plan["reasons"].set("input_size", "A larger input would only blur the smallest image.");

    const auto count = situation["samples"].as<int64_t>();
    plan["recipe"].set("train.epochs", std::clamp<int64_t>(20000 / count, 5, 200));
    plan["reasons"].set("train.epochs", tk::concat("There are ", count, " samples to learn from."));
  }
};

}  // namespace

TK_PLUGIN(tk::planner<FitPraNet>("my_plugin"))
