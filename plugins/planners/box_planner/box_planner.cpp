// docs/planning.md gives these rules in words.
#include "start.hpp"
#include "survey.hpp"
#include "tiles.hpp"

namespace box_planner {
namespace {

using common::Plan;
using common::quantile;
using common::Situation;

/// The small objects are to be at least this many pixels across.
constexpr double kWantedPixels = 24;
constexpr double kTellingPasses = 60;
constexpr double kLeastSide = 256;
constexpr double kUsualSide = 640;
constexpr double kMostSide = 1024;
/// Beyond this, stretching changes shapes more than a network should be asked to overlook.
constexpr double kMostDistortion = 2;

double side_of(tk::Size size) { return std::sqrt(static_cast<double>(size.height * size.width)); }

tk::Size plan_input(const Situation& situation, const Plan& plan, const Survey& survey,
                    const Start& start) {
  const double small = survey.small_side;
  // Beyond some passes, a small set has little more to teach.
  const double samples = std::clamp(kTellingPasses * situation.samples(), start.samples_needed / 2,
                                    start.samples_needed);
  const double own = std::sqrt(survey.pixels);
  const double wanted =
      std::clamp(kWantedPixels / small, situation.has_gpu() ? kUsualSide : kLeastSide, kMostSide);
  const double affordable = std::max(
      std::sqrt(common::affordable_pixels(situation, start.cost, samples)), kLeastSide * 0.75);
  const double side = std::min({wanted, own, affordable});
  const tk::Size size = common::size_of_area(side * side, survey.aspect, start.multiple);
  plan.set("input_size", tk::Shape{size.height, size.width});
  plan.because("input_size", "The small objects are then ", std::floor(small * side_of(size)),
               " pixels across",
               side == own      ? ", and the images are no larger."
               : side == wanted ? "."
                                : "; a longer --budget would allow more.");
  return size;
}

void plan_queries(const Situation& situation, const Plan& plan, const Survey& survey,
                  bool denoises) {
  // A mosaic holds more objects than one image.
  const double most = quantile(survey.counts, 1);
  const double wanted = std::max(situation.has_gpu() ? 300 : 100.0, 2 * most);
  const auto queries = std::min<int64_t>(50 * std::llround(std::ceil(wanted / 50)), 3000);
  plan.set("model.queries", queries);
  if (denoises) plan.set("model.denoising", std::min<int64_t>(queries / 3, 100));
  plan.because("model", "Each object needs a query, and the fullest image has ", most, ".");
}

/// From the smallest objects to the largest, but none so small that a map's cells would miss it.
void plan_anchors(const Situation& situation, const Plan& plan, const Survey& survey,
                  tk::Size input) {
  for (const char* key : {"scales", "min_scale", "max_scale", "small_scale", "steps"}) {
    if (situation.is_given(std::string("codec.") + key)) return;
  }
  const tk::Node grids = situation["description.anchor_grids"];
  const tk::Size laid_out = tk::parse_size(situation["description.input_size"], "input_size");
  const auto unit = static_cast<double>(std::min(input.height, input.width));
  const double stride =
      static_cast<double>(laid_out.width) / grids.at(0)["width"].as<double>() / unit;
  const double least = std::max(quantile(survey.sides, 0.03) * side_of(input) / unit, 1.5 * stride);
  const double most = std::max(quantile(survey.sides, 0.99) * side_of(input) / unit, least);
  std::vector<double> scales;
  for (size_t level = 0; level < grids.size(); ++level) {
    const double share = static_cast<double>(level) / static_cast<double>(grids.size() - 1);
    const double scale =
        std::max(least * std::pow(most / least, share), least * std::pow(2, level));
    scales.push_back(std::round(1000 * std::min(scale, 0.95)) / 1000);
  }
  plan.set("codec.scales", scales);
  if (grids.at(0)["anchors"].as<int64_t>() == 3) plan.set("codec.small_scale", scales[0]);
  plan.because("codec", "The anchors begin at the size of the smallest objects.");
}

/// Roughly, if each takes `cost` GFLOP.
double samples_seen(const Situation& situation, double cost) {
  if (situation.budget()) return affordable_work(situation) / cost;
  return situation.is_given("train.epochs")
             ? situation.value("train.epochs").as<double>() * situation.samples()
             : usual_length(situation);
}

/// At least `plain_share` of the run is to see images just as prediction will.
void plan_augmentation(const Situation& situation, const Plan& plan, const Survey& survey,
                       int64_t epochs, double plain_share) {
  const bool letterbox =
      situation.is_given("transforms.resize.letterbox") || situation.is_given("weights")
          ? situation.value("transforms.resize.letterbox").as_or(false)
          : survey.distortion > kMostDistortion;
  if (!situation.is_given("weights")) {
    plan.set("transforms.resize.antialias", true);
    plan.set("transforms.resize.letterbox", letterbox);
    plan.because("transforms.resize", letterbox
                                          ? "The images differ too much in shape to be stretched."
                                          : "The images are near enough in shape to be stretched.");
  }
  for (const char* change : {"brightness", "contrast", "saturation"})
    plan.set(std::string("transforms.color.") + change, 0.3);
  plan.because("transforms.color", "Light and colour vary, though not so far as to hide a class.");

  const tk::Node own = situation["given.transforms.mosaic"];
  if (situation.is_given("transforms.crop") ||
      (situation.is_given("transforms.mosaic") && own.kind() != TK_NODE_MAP))
    return;
  if (situation.value("transforms.crop")) plan.switch_off("transforms.crop");
  plan.because("transforms.crop", "The mosaic crops.");
  plan.set("transforms.mosaic.when", "train");
  plan.set("transforms.mosaic.before", "resize");
  plan.set("transforms.mosaic.letterbox", letterbox);
  const std::vector<double> plain_zoom = plain_share > 0 ? std::vector{1.0} : std::vector{0.9, 1.1};
  const auto after =
      static_cast<int64_t>(std::min(0.85, 1 - plain_share) * static_cast<double>(epochs));
  if (after < 1 && plain_share > 0) {
    plan.set("transforms.mosaic.chance", 0);
    plan.set("transforms.mosaic.zoom", plain_zoom);
    plan.because("transforms.mosaic", "The run is too short to learn other scales as well.");
    return;
  }
  plan.set("transforms.mosaic.chance", 0.5);
  plan.because("transforms.mosaic", "Other scales and neighbours make the most of few images.");
  if (after < 1) return;
  plan.set("phases.plain.after", after);
  plan.set("phases.plain.transforms.mosaic.chance", 0);
  plan.set("phases.plain.transforms.mosaic.zoom", plain_zoom);
  plan.because("phases.plain", "The last epochs see images as prediction will.");
}

struct BoxPlanner {
  static void plan(const tk::Node& node, const std::vector<tk::Record>& samples,
                   const tk::NodeWriter& writer) {
    Survey survey(samples);
    if (survey.sides.empty()) return;
    const Situation situation(node);
    const Plan plan(writer);
    const Start start = plan_start(situation, plan, survey.has_outlines);
    const bool has_anchors = static_cast<bool>(situation["description.anchor_grids"]);
    // An SSD's weights have learnt its anchors, and the input that those are laid over.
    const bool keeps_anchors = has_anchors && situation.is_given("weights");
    const auto planned_input = [&] {
      return keeps_anchors || situation.is_given("input_size")
                 ? tk::parse_size(situation.value("input_size"), "input_size")
                 : plan_input(situation, plan, survey, start);
    };
    const Tiles tiles = plan_tiles(situation, plan, survey, side_of(planned_input()));
    const tk::Size input = planned_input();
    if (has_anchors && !keeps_anchors) plan_anchors(situation, plan, survey, input);
    if (start.takes_queries) plan_queries(situation, plan, survey, start.denoises);
    if (!has_anchors) plan.set("codec.clip", true);

    plan_precision(situation, plan);
    plan_optimizer(situation, plan, start.rates,
                   plan_batch(situation, plan, input, start.least_batch));
    const double cost = start.cost * side_of(input) * side_of(input) / 1e6;
    plan_augmentation(situation, plan, survey, plan_length(situation, plan, cost, tiles.views),
                      start.plain_samples / samples_seen(situation, cost));
    plan_tile_crop(situation, plan, tiles);
    if (situation.is_given("predict.score_threshold")) return;
    plan.set("eval.choose_threshold", true);
    plan.because("eval.choose_threshold", "Prediction takes the threshold with the best F1.");
  }
};

}  // namespace
}  // namespace box_planner

TK_PLUGIN(tk::planner<box_planner::BoxPlanner>("box_planner"))
