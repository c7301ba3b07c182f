// The loss of RF-DETR's authors, from which that of transformers differs. plugins/models/rfdetr
// describes the outputs.
#include "common/boxes/assignment.hpp"
#include "common/transformers/set_loss.hpp"
#include "mask_terms.hpp"

namespace rfdetr_loss {
namespace {

using tk::Tensor;
using Images = std::vector<std::vector<common::Target>>;

/// The outputs as sets of queries, and their values.
struct Sets {
  Tensor logits, boxes;  ///< [B, sets, N, ...]
  int64_t count = logits.size(1);
  int64_t queries = logits.size(2);
  int64_t classes = logits.size(3);
  tk::Values<const float> logit_values = logits.values<float>();
  tk::Values<const float> box_values = boxes.values<float>();

  int64_t row(int64_t image, int64_t set, int64_t query) const {
    return (image * count + set) * queries + query;
  }
};

/// Each group of `size` queries is matched by itself. `mask_costs` are MaskTerms', or empty.
std::vector<Match> match_set(const Sets& sets, int64_t set, int64_t size, const Images& images,
                             std::span<const float> mask_costs) {
  const int64_t most = common::most_targets(images);
  std::vector<Match> matches;
  for (int64_t image = 0; image < std::ssize(images); ++image) {
    for (int64_t first = 0; first < sets.queries; first += size) {
      const int64_t row = sets.row(image, set, first);
      const std::vector<int64_t> queries = common::match_queries(
          sets.box_values.subspan(4 * row, 4 * size), images[image],
          [&](int64_t query, int64_t label) {
            return common::focal_cost(sets.logit_values[(row + query) * sets.classes + label]);
          },
          [&](int64_t query, int64_t object) {
            const int64_t line = (image * sets.count + set) * most + object;
            return mask_costs.empty() ? 0 : mask_costs[line * sets.queries + first + query];
          });
      for (int64_t object = 0; object < std::ssize(queries); ++object) {
        if (queries[object] != common::kUnassigned)
          matches.push_back({image, first + queries[object], object});
      }
    }
  }
  std::ranges::sort(matches, {}, [](const Match& it) { return std::pair(it.image, it.query); });
  return matches;
}

/// The logits at `places` are to give those chances, and all others none.
Tensor class_term(const Tensor& logits, const std::vector<int64_t>& places,
                  const std::vector<float>& targets) {
  const auto as_absent = [](const Tensor& x) { return -sum(pow(sigmoid(x), 2) * log_sigmoid(-x)); };
  const Tensor matched = index_select(logits.flatten(), 0, Tensor::from(places));
  return as_absent(logits) - as_absent(matched) -
         sum(log_sigmoid(-matched) + matched * Tensor::from(targets));
}

class RfdetrLoss {
 public:
  explicit RfdetrLoss(const tk::Setup& setup)
      : groups_(setup.description["query_groups"].as_or<int64_t>(1)),
        around_boxes_(setup.options["mask_points"].as<std::string>() == "boxes") {}

  void sum(const tk::Record& outputs, const tk::Record& batch, tk::Record& sums) const {
    const Images images = common::read_targets(batch);
    std::optional<MaskTerms> masks;
    if (outputs.has("layer_mask_queries") || outputs.has("mask_queries"))
      masks.emplace(outputs, batch);
    const auto mask_costs = (masks ? masks->costs() : Tensor::from<float>({})).values<float>();
    const bool layered = outputs.has("layer_logits");
    const Sets sets{layered ? outputs["layer_logits"] : outputs["logits"].unsqueeze(1),
                    layered ? outputs["layer_boxes"] : outputs["pred_boxes"].unsqueeze(1)};
    const int64_t group_size = outputs["logits"].size(1);

    common::BoxPairs pairs;
    std::vector<int64_t> places;
    std::vector<float> targets;
    for (int64_t set = 0; set < sets.count; ++set) {
      const std::vector<Match> matches = match_set(sets, set, group_size, images, mask_costs);
      for (const Match& match : matches) {
        const int64_t row = sets.row(match.image, set, match.query);
        const common::Target& target = images[match.image][match.object];
        pairs.add(row, target.box, 1);
        places.push_back(row * sets.classes + target.label);
        const double overlap = iou(common::corners_of(common::center_box_at(sets.box_values, row)),
                                   common::corners_of(target.box));
        const double chance = common::chance_of(sets.logit_values[places.back()]);
        targets.push_back(
            static_cast<float>(std::max(std::pow(chance, 0.25) * std::pow(overlap, 0.75), 0.01)));
      }
      if (masks) masks->add(set, matches, around_boxes_);
    }
    sums.set("class", class_term(sets.logits, places, targets) * (masks ? 5 : 1));
    pairs.set_terms(sets.boxes, sums);
    if (masks) masks->set_terms(sums);
    // Validation has one group, and its counts are for all.
    if (layered) return;
    for (const tk::Field& term : sums.fields()) sums.set(term.name, term.tensor * groups_);
  }

  void count(const tk::Record& batch, tk::Record& counts) const {
    common::count_objects(batch, {"class", "l1", "giou"}, counts);
    if (batch.has("target_masks")) common::count_objects(batch, {"mask", "dice"}, counts);
    for (const tk::Field& term : counts.fields()) counts.set(term.name, term.tensor * groups_);
  }

 private:
  int64_t groups_;
  bool around_boxes_;
};

}  // namespace
}  // namespace rfdetr_loss

TK_PLUGIN(tk::loss<rfdetr_loss::RfdetrLoss>("rfdetr_loss"))
