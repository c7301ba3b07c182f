// docs/planning.md gives these rules in words.
#include "common/poses/people.hpp"
#include "common/poses/skeleton.hpp"
#include "start.hpp"
#include "survey.hpp"

namespace pose_planner {
namespace {

using common::Plan;
using common::Situation;

/// Of the published crop, 256 x 192, whose Gaussians have a sigma of two cells.
constexpr double kPublishedPixels = 256 * 192;
constexpr double kLeastPixels = 128 * 96;
/// How many samples a run must see before larger crops are worth more than further samples.
constexpr double kSamplesNeeded = 4000;
/// pose_crop grows each box by this much.
constexpr double kMargin = 1.25;

double pixels_of(tk::Size size) { return static_cast<double>(size.height * size.width); }

tk::Size plan_crop(const Situation& situation, const Plan& plan, const Survey& survey,
                   double cost) {
  if (situation.is_given("input_size") || situation.is_given("weights"))
    return tk::parse_size(situation.value("input_size"), "input_size");
  // Halfway to a square, which leaves room for an object that is turned or bent.
  const double aspect = survey.is_turned ? 1 : std::clamp(std::sqrt(survey.aspect), 0.5, 2.0);
  std::vector<double> areas;
  areas.reserve(survey.boxes.size());
  for (const tk::Box& box : survey.boxes)
    areas.push_back(std::pow(kMargin * std::max(box.width(), box.height() * aspect), 2) / aspect);
  const double own = std::max(common::quantile(areas, 0.75), kLeastPixels);
  const double affordable =
      std::max(common::affordable_pixels(situation, cost, kSamplesNeeded), kLeastPixels);
  const double pixels = std::min({kPublishedPixels, own, affordable});
  const tk::Size size = common::size_of_area(pixels, aspect);
  plan.set("input_size", tk::Shape{size.height, size.width});
  plan.because("input_size", "The crop follows the shape of the objects",
               pixels == own          ? ", and they are no larger."
               : pixels == affordable ? "; a longer --budget would allow a larger one."
                                      : ", at the published area.");
  return size;
}

void plan_targets(const Situation& situation, const Plan& plan, tk::Size crop) {
  if (situation.is_given("weights") || situation.is_given("codec.use")) return;
  const double sigma = 2 * std::sqrt(pixels_of(crop) / kPublishedPixels);
  plan.set("codec.sigma", std::max(std::round(4 * sigma) / 4, 1.0));
  plan.because("codec.sigma", "The joints' Gaussians keep their published share of the crop.");
}

void plan_cropping(const Situation& situation, const Plan& plan, const Survey& survey) {
  if (situation.is_given("transforms.crop.use")) return;
  const auto skeleton = common::Skeleton::from(situation["description"]);
  plan.set("transforms.crop.flip", skeleton.mirrors ? 0.5 : 0);
  plan.because("transforms.crop.flip", skeleton.mirrors
                                           ? "The skeleton says which joints a mirror swaps."
                                           : "It is not known which joints a mirror would swap.");
  plan.set("transforms.crop.degrees", survey.is_turned ? 90 : 25);
  plan.because("transforms.crop.degrees", survey.is_turned
                                              ? "The objects lie at any angle."
                                              : "The objects mostly keep to one direction.");
  plan.set("transforms.crop.scale", 0.25);
  plan.set("transforms.crop.jitter", true);
  plan.because("transforms.crop.scale", "A box may fit its object loosely or tightly.");
  plan.because("transforms.crop.jitter", "The boxes of prediction are not those of the labels.");
  const bool has_halves = !skeleton.upper_body.empty();
  plan.set("transforms.crop.half_body", has_halves ? 0.3 : 0);
  if (has_halves) plan.because("transforms.crop.half_body", "Often only half a body is seen.");
}

void plan_colors(const Situation& situation, const Plan& plan) {
  if (!situation.value("transforms.normalize") ||
      (situation.is_given("transforms.color") &&
       situation["given.transforms.color"].kind() != TK_NODE_MAP))
    return;
  plan.set("transforms.color.use", "color_jitter");
  plan.set("transforms.color.when", "train");
  plan.set("transforms.color.before", "normalize");
  for (const char* change : {"brightness", "contrast", "saturation"})
    plan.set(std::string("transforms.color.") + change, 0.3);
  plan.because("transforms.color", "Light and colour vary, and move no joint.");
}

/// Returns whether the run trains a detector too.
bool plan_detector(const Situation& situation, const Plan& plan, const Survey& survey) {
  bool trains = false;
  if (situation.is_given("detector.train")) {
    trains = situation.value("detector.train").as<bool>();
  } else if (situation.is_given("detector.source") || situation.is_given("data.boxes")) {
    return false;
  } else if (survey.is_cropped) {
    plan.set("detector.by_default", false);
    plan.because("detector", "The images are cropped to one object, so no detector is needed.");
  } else {
    const bool is_of_people = common::is_of_people(situation["description"]);
    trains = !is_of_people && situation["can_train_detector"].as_or(false);
    plan.set("detector.train", trains);
    plan.because("detector",
                 trains ? "No pretrained detector is known to find these objects."
                 : is_of_people
                     ? "A pretrained detector finds people."
                     : "This data gives a detector no boxes, so pass one with --detector.");
  }
  if (trains && situation.is_given("train.epochs"))
    plan.set("detector.epochs", situation.value("train.epochs").as<int64_t>());
  return trains;
}

struct PosePlanner {
  static void plan(const tk::Node& node, const std::vector<tk::Record>& samples,
                   const tk::NodeWriter& writer) {
    const Situation whole(node);
    const Survey survey(samples);
    if (survey.boxes.empty() || !whole["description.skeleton"]) return;
    const Plan plan(writer);
    const Start start = plan_start(whole, plan);
    if (!whole["plugin"]) return;  // The rest depends on the recipe of the one that was chosen.
    const Situation situation =
        plan_detector(whole, plan, survey) ? whole.with_half_the_budget() : whole;
    const tk::Size crop = plan_crop(situation, plan, survey, start.cost);
    plan_targets(situation, plan, crop);
    plan_precision(situation, plan);
    plan_optimizer(situation, plan, start.rates, plan_batch(situation, plan, crop));
    plan_length(situation, plan, start.cost * pixels_of(crop) / 1e6);
    if (situation.value("phases.dpg") && !situation.is_given("schedule.name")) {
      plan.switch_off("phases.dpg");
      plan.because("phases.dpg", "It belongs to the published schedule.");
    }
    plan_cropping(situation, plan, survey);
    plan_colors(situation, plan);
  }
};

}  // namespace
}  // namespace pose_planner

TK_PLUGIN(tk::planner<pose_planner::PosePlanner>("pose_planner"))
