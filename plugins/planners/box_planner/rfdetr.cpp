#include "rfdetr.hpp"

#include "common/transformers/rfdetr_sizes.hpp"

namespace box_planner {
namespace {

using common::RfdetrShape;

constexpr const char* kDinov2 = "hf:facebook/dinov2-small";

/// DINOv2 as it was trained, under a narrow decoder.
RfdetrShape light_shape() {
  return {{"patch", {14}},         {"table", {37}},         {"windows", {1}},
          {"width", {128}},        {"hidden", {512}},       {"heads", {4}},
          {"sampling_heads", {8}}, {"decoder_layers", {2}}, {"groups", {1}},
          {"mask_hidden", {512}}};
}

/// The GFLOP of training on a million pixels, in inputs of the usual size.
double rfdetr_cost(const RfdetrShape& shape, bool masks, bool frozen) {
  const auto of = [&](const char* key) { return static_cast<double>(shape.at(key).back()); };
  const double trunk = 36e-3 * of("stages") * std::pow(of("trunk_width") / of("patch"), 2);
  const double mask_block = 0.12 * of("width") * (1 + of("width") / 128);
  return trunk * (frozen ? 1 : 3) +
         of("decoder_layers") * (of("width") / 8 + (masks ? mask_block : 0));
}

bool plan_masks(const common::Situation& situation, const common::Plan& plan, bool has_outlines) {
  bool masks = has_outlines;
  if (situation.is_given("codec.use"))
    masks = situation.value("codec.use").as<std::string>() == "query_masks";
  if (situation.is_given("model.masks")) masks = situation.value("model.masks").as_or(masks);
  plan.set("model.masks", masks);
  plan.because("model.masks",
               has_outlines ? "The objects have outlines." : "They have only boxes.");
  plan.set("codec.use", masks ? "query_masks" : "query_boxes");
  if (!masks) return false;
  plan.set("metrics.coco_segm.use", "coco_segm");
  plan.set("eval.select", "segm_AP");
  plan.because("eval.select", "The masks' score chooses the best weights.");
  return true;
}

/// Plans the published weights if the user has left the network open, and returns whether it did.
bool plan_published(const common::Situation& situation, const common::Plan& plan,
                    const std::string& size) {
  const std::string weights = "hf:Roboflow/rf-detr-" + size;
  if (situation.is_given("backbone") || !situation.can_fetch(weights)) return false;
  for (const auto& [option, value] : common::rfdetr_size(size).shape()) {
    if (situation.is_given("model." + option)) return false;
  }
  plan.set("weights", weights);
  plan.because("weights", "RF-DETR ", size, " suits this machine, and has learnt COCO's objects.");
  return true;
}

/// Returns whether the trunk is trained already.
bool plan_new_decoder(const common::Situation& situation, const common::Plan& plan) {
  const bool is_new = situation.is_given("backbone")
                          ? situation.value("backbone").as<std::string>() == "none"
                          : !situation.can_fetch(kDinov2);
  plan.set("backbone", is_new ? "none" : kDinov2);
  plan.because("backbone", is_new
                               ? "No weights can be had, so the run needs far more time and data."
                               : "Of what can be had, DINOv2's features give the best start.");
  return !is_new;
}

/// Changes `shape` if it `is_open`.
void plan_for_cpu(const common::Situation& situation, const common::Plan& plan, bool is_open,
                  RfdetrShape& shape) {
  if (!is_open) {
    plan.set("model.active_groups", 1);
    plan.because("model.active_groups", "On a CPU, more samples teach more than more groups.");
    return;
  }
  for (const auto& [option, value] : light_shape()) {
    if (situation.is_given("model." + option)) continue;
    plan.set("model." + option, value[0]);
    shape[option] = value;
  }
  plan.because("model.width", "A narrow, shallow decoder leaves a CPU time for more samples.");
}

}  // namespace

Start plan_rfdetr(const common::Situation& situation, const common::Plan& plan, bool has_outlines) {
  const bool masks = plan_masks(situation, plan, has_outlines);
  const bool has_weights = situation.is_given("weights");
  const bool has_size = has_weights || situation.is_given("model.size");
  const std::string size =
      has_size ? situation.value("model.size").as_or<std::string>("nano")
               : std::string(masks ? "seg-" : "") + (situation.has_gpu() ? "small" : "nano");
  const bool tunes = has_weights || plan_published(situation, plan, size);
  const bool has_trained_trunk = tunes || plan_new_decoder(situation, plan);
  const bool seg = common::rfdetr_size(size).has_masks();
  const bool had_masks = tunes && (has_weights ? situation.value("model.masks").as_or(seg) : seg);
  if (masks && !had_masks) {
    plan.set("loss.mask_points", "boxes");
    plan.because("loss", "New masks of small objects are learnt sooner from points around them.");
  }

  RfdetrShape shape = common::rfdetr_shape(common::rfdetr_size(size), situation.value("model"));
  if (tunes) plan.set("model.spare_classes", 0);
  if (!tunes) plan.set("model.size", size);
  if (!situation.has_gpu()) plan_for_cpu(situation, plan, !tunes && !has_size, shape);
  const bool freezes =
      has_trained_trunk && !situation.has_gpu() && !situation.is_given("train.freeze");
  if (freezes) {
    plan.set("train.freeze", std::vector<std::string>{"backbone.0.encoder"});
    plan.because("train.freeze",
                 "The trunk suits most images, and leaving it saves most of the time.");
  }

  plan.set("train.accumulate", 1);
  plan.because("train.accumulate", "A short run needs all the steps that it can get.");

  constexpr common::Rates kTuning{1e-4, 0.75, 1e-4, 0.1, "adamw", 0.8};
  // A GPU's batch is larger and its run far longer.
  const common::Rates new_decoder{
      situation.has_gpu() ? 1e-3 : 4e-3, situation.has_gpu() ? 0.05 : 0.02, 0.01, 0.1, "muon", 0.8};
  constexpr common::Rates kScratch{2e-3, 0.1, 0.01, 0.1, "muon"};
  return {.cost = rfdetr_cost(shape, masks, freezes),
          .rates = tunes ? kTuning : (has_trained_trunk ? new_decoder : kScratch),
          .samples_needed = 3000,
          .multiple = shape.at("patch")[0] * shape.at("windows")[0],
          .least_batch = 2,
          .plain_samples = tunes ? 0.0 : 1500,
          .takes_queries = !tunes};
}

}  // namespace box_planner
