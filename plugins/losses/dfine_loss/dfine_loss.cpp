// plugins/models/dfine/dfine.cpp tells of the outputs. Matching, targets and weights are worked out
// on their numbers, so that each term is a few operations over all layers at once. Those are all
// read at the start, so that a GPU is waited for only once.
#include <map>

#include "common/boxes/assignment.hpp"
#include "common/transformers/set_loss.hpp"
#include "toolkit/sdk.hpp"

namespace {

using common::chance_of;
using common::Target;
using tk::Tensor;

constexpr double kNegativeWeight = 0.75;
constexpr double kBinWeight = 0.15;
constexpr double kDistillationWeight = 1.5;
constexpr double kTemperature = 5;

/// Every query of every output, as rows. An image has `sets` of `length` rows, each of denoising
/// queries and then of ordinary ones; after all images' come the encoder's proposals. Outside
/// training there is one set, and nothing else.
struct Rows {
  explicit Rows(const tk::Record& outputs)
      : training(outputs.has("layer_logits")),
        images(outputs["logits"].size(0)),
        queries(outputs["logits"].size(1)),
        classes(outputs["logits"].size(2)),
        sets(training ? outputs["layer_logits"].size(1) : 1),
        length(training ? outputs["layer_logits"].size(2) : queries),
        logits(joined(outputs, training ? "layer_logits" : "logits", "proposal_logits")),
        boxes(joined(outputs, training ? "layer_boxes" : "pred_boxes", "proposal_boxes")),
        shifts(training ? outputs["bin_shifts"].select(0, 0) : Tensor::from<float>({0})) {}

  Tensor joined(const tk::Record& outputs, const char* own, const char* proposed) const {
    const Tensor rows = outputs[own].flatten(0, -2);
    return training ? tk::cat({rows, outputs[proposed].flatten(0, -2)}, 0) : rows;
  }

  int64_t denoising() const { return length - queries; }
  int64_t first(int64_t image, int64_t set) const { return (image * sets + set) * length; }
  /// The first ordinary query of each of the image's outputs.
  std::vector<int64_t> starts(int64_t image) const {
    std::vector<int64_t> all;
    all.reserve(sets + 1);
    for (int64_t set = 0; set < sets; ++set) all.push_back(first(image, set) + denoising());
    if (training) all.push_back(first(images, 0) + image * queries);
    return all;
  }
  double overlap(int64_t row, const Target& target) const {
    return iou(common::corners_of(common::center_box_at(box_values, row)),
               common::corners_of(target.box));
  }

  bool training;
  int64_t images, queries, classes, sets, length;
  Tensor logits, boxes, shifts;
  tk::Values<const float> logit_values = logits.values<float>();
  tk::Values<const float> box_values = boxes.values<float>();
  tk::Values<const float> shift_values = shifts.values<float>();
};

/// A query that is to find an object, by its place in a set.
struct Pair {
  int64_t image;
  int64_t place;
  const Target* target;
};

/// Cross-entropy towards 0, weighted by a power of the score, and for a matched class towards the
/// overlap. The varifocal loss weights a match by its overlap, so that a poor one teaches little.
/// DEIM's matchability-aware loss (Huang et al., 2025) gives it full weight, and a lower target;
/// its power is 1.5 for both.
class ClassTerm {
 public:
  ClassTerm(const Rows& rows, bool matchability)
      : rows_(rows), matchability_(matchability), row_weights_(rows.logits.size(0), 1) {}

  void weigh(int64_t first, int64_t count, double weight) {
    std::fill_n(row_weights_.begin() + first, count, static_cast<float>(weight));
  }
  void add_match(int64_t row, const Target& target) {
    matches_.emplace_back(row * rows_.classes + target.label, rows_.overlap(row, target));
  }

  Tensor sum() const {
    const Tensor chances = sigmoid(rows_.logits.detach());
    const Tensor focus =
        matchability_ ? chances * sqrt(chances) : kNegativeWeight * chances * chances;
    const Tensor unmatched =
        (log_sigmoid(-rows_.logits) * (focus * Tensor::from(row_weights_).unsqueeze(1))).flatten();

    std::vector<int64_t> indices;
    std::vector<float> towards_one;
    std::vector<float> towards_zero;
    for (const auto& [i, overlap] : matches_) {
      const double weight = (matchability_ ? 1 : overlap) * row_weights_[i / rows_.classes];
      const double target = matchability_ ? overlap * std::sqrt(overlap) : overlap;
      indices.push_back(i);
      towards_one.push_back(static_cast<float>(weight * target));
      towards_zero.push_back(static_cast<float>(weight * (1 - target)));
    }
    const Tensor places = Tensor::from(indices);
    const Tensor matched = index_select(rows_.logits.flatten(), 0, places);
    return -tk::sum(unmatched) - tk::sum(log_sigmoid(matched) * Tensor::from(towards_one) +
                                         log_sigmoid(-matched) * Tensor::from(towards_zero) -
                                         index_select(unmatched, 0, places));
  }

 private:
  const Rows& rows_;
  bool matchability_;
  std::vector<float> row_weights_;
  std::vector<std::pair<int64_t, double>> matches_;
};

/// Matches each of an image's outputs alone, for the class term, and adds to `united` each query
/// that any matched, with the object that it had most often.
void match_image(const Rows& rows, int64_t image, const std::vector<Target>& targets,
                 ClassTerm& classes, std::vector<Pair>& united) {
  std::map<int64_t, std::map<size_t, int>> votes;
  for (const int64_t start : rows.starts(image)) {
    const std::vector<int64_t> matches = common::match_queries(
        rows.box_values.subspan(4 * start, 4 * rows.queries), targets,
        [&](int64_t query, int64_t label) {
          return common::focal_cost(rows.logit_values[(start + query) * rows.classes + label]);
        });
    for (size_t i = 0; i < targets.size(); ++i) {
      if (matches[i] == common::kUnassigned) continue;
      classes.add_match(start + matches[i], targets[i]);
      ++votes[matches[i]][i];
    }
  }
  for (const auto& [query, counts] : votes) {
    const auto most =
        std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
    united.push_back({image, rows.denoising() + query, &targets[most->first]});
  }
}

/// The ordinary queries of all sets, or the denoising ones.
struct Kind {
  int64_t begin, end;  ///< Their places in a set.
  std::vector<Pair> pairs;
  double weight;  ///< Makes the host's division by the objects one by the pairs.
};

Kind denoising_kind(const Rows& rows, const std::vector<std::vector<Target>>& images) {
  const int64_t group = 2 * common::most_targets(images);
  if (rows.denoising() == 0 || group == 0) return {0, 0, {}, 0};
  // What is left over after the last group is padding.
  Kind kind{0, rows.denoising() / group * group, {}, 0};
  kind.weight = static_cast<double>(group) / static_cast<double>(kind.end);
  for (int64_t image = 0; image < rows.images; ++image) {
    for (int64_t first = 0; first < kind.end; first += group) {
      for (int64_t i = 0; i < std::ssize(images[image]); ++i)
        kind.pairs.push_back({image, first + i, &images[image][i]});
    }
  }
  return kind;
}

/// Shares `weight` between the two bins around an edge's true shift.
void share_between_bins(std::span<const float> shifts, double shift, double weight,
                        std::span<float> bins) {
  const int64_t above = std::clamp<int64_t>(
      std::ranges::upper_bound(shifts, shift) - shifts.begin(), 1, std::ssize(shifts) - 1);
  const double share =
      std::clamp((shift - shifts[above - 1]) / (shifts[above] - shifts[above - 1]), 0.0, 1.0);
  bins[above] = static_cast<float>(weight * share);
  bins[above - 1] = static_cast<float>(weight * (1 - share));
}

/// Cross-entropy on the bins of each paired query, weighted by its box's overlap.
Tensor bin_term(const Rows& rows, const tk::Record& outputs, const std::array<Kind, 2>& kinds) {
  const std::span<const float> shifts = rows.shift_values;
  const int64_t count = std::ssize(shifts);
  const int64_t layers = rows.sets - 1;
  const int64_t pairs = std::ssize(kinds[0].pairs) + std::ssize(kinds[1].pairs);
  const auto targets = Tensor::create<float>({pairs * layers, 4, count});
  std::vector<int64_t> chosen;
  for (const Kind& kind : kinds) {
    for (const auto& [image, place, target] : kind.pairs) {
      const common::CenterBox from =
          common::center_box_at(rows.box_values, rows.first(image, layers) + place);
      const tk::Box to = common::corners_of(target->box);
      const std::array reaches{from[0] - to.x0, from[1] - to.y0, to.x1 - from[0], to.y1 - from[1]};
      for (int64_t layer = 0; layer < layers; ++layer) {
        const double weight = kind.weight * rows.overlap(rows.first(image, layer) + place, *target);
        for (int64_t edge = 0; edge < 4; ++edge) {
          share_between_bins(shifts, reaches[edge] / (from[2 + edge % 2] + 1e-16) - 0.5, weight,
                             targets.subspan((4 * std::ssize(chosen) + edge) * count, count));
        }
        chosen.push_back((image * layers + layer) * rows.length + place);
      }
    }
  }
  const Tensor bins = index_select(outputs["layer_bins"].flatten(0, 2), 0, Tensor::from(chosen));
  return -kBinWeight *
         sum(log_softmax(bins.reshape({pairs * layers, 4, count}), 2) * targets.tensor());
}

/// [B, L - 1, N]: how much each earlier layer's query is to learn from the last layer's bins. The
/// means over paired and unpaired queries are mixed by the roots of the ordinary ones' counts.
Tensor distillation_weights(const Rows& rows, const std::array<Kind, 2>& kinds) {
  const int64_t pupils = rows.sets - 2;
  const auto counts = [&](const Kind& kind) {
    const auto paired = static_cast<double>(kind.pairs.size());
    return std::pair(paired, static_cast<double>(rows.images * (kind.end - kind.begin)) - paired);
  };
  const auto [paired, unpaired] = counts(kinds[0]);
  const double share = std::sqrt(paired) / (std::sqrt(paired) + std::sqrt(unpaired));
  const auto weights = Tensor::create<float>({rows.images, pupils, rows.length});
  const auto at = [&](int64_t image, int64_t layer, int64_t place) -> float& {
    return weights[(image * pupils + layer) * rows.length + place];
  };
  for (const Kind& kind : kinds) {
    const double each_unpaired = (1 - share) / std::max(4 * counts(kind).second, 1.0);
    for (int64_t set = 0; set < rows.images * pupils; ++set) {
      for (int64_t place = kind.begin; place < kind.end; ++place) {
        const int64_t teacher = rows.first(set / pupils, pupils) + place;
        const float best =
            std::ranges::max(rows.logit_values.subspan(teacher * rows.classes, rows.classes));
        at(set / pupils, set % pupils, place) = static_cast<float>(each_unpaired * chance_of(best));
      }
    }
    for (const auto& [image, place, target] : kind.pairs) {
      for (int64_t layer = 0; layer < pupils; ++layer) {
        at(image, layer, place) =
            static_cast<float>(share / (4 * counts(kind).first) *
                               rows.overlap(rows.first(image, layer) + place, *target));
      }
    }
  }
  return weights.tensor();
}

Tensor distillation_term(const Rows& rows, const Tensor& layer_bins,
                         const std::array<Kind, 2>& kinds) {
  const int64_t pupils = rows.sets - 2;
  const auto softened = [&](const Tensor& bins) {
    return log_softmax(
               bins.reshape({rows.images, bins.size(1), 4 * rows.length, bins.size(3) / 4}) /
                   kTemperature,
               3)
        .reshape(bins.shape());
  };
  const Tensor teacher = softened(layer_bins.detach().slice(1, pupils, pupils + 1));
  const Tensor divergence =
      (exp(teacher) * (teacher - softened(layer_bins.slice(1, 0, pupils)))).sum({3});
  // It is a mean already, which the host will divide by the images.
  return kDistillationWeight * kTemperature * kTemperature * static_cast<double>(rows.images) *
         sum(divergence * distillation_weights(rows, kinds));
}

class DfineLoss {
 public:
  explicit DfineLoss(const tk::Setup& setup)
      : matchability_(setup.options["class_term"].as<std::string>() == "matchability") {}

  void sum(const tk::Record& outputs, const tk::Record& batch, tk::Record& sums) const {
    const Rows rows(outputs);
    const auto images = common::read_targets(batch);
    std::array kinds{Kind{rows.denoising(), rows.length, {}, 0}, denoising_kind(rows, images)};
    auto& [ordinary, denoising] = kinds;
    ClassTerm classes(rows, matchability_);
    for (int64_t image = 0; image < rows.images; ++image) {
      match_image(rows, image, images[image], classes, ordinary.pairs);
      for (int64_t set = 0; set < rows.sets; ++set) {
        classes.weigh(rows.first(image, set), rows.denoising(), 0);
        classes.weigh(rows.first(image, set), denoising.end, denoising.weight);
      }
    }
    ordinary.weight = static_cast<double>(batch["target_labels"].numel()) /
                      std::max(static_cast<double>(ordinary.pairs.size()), 1.0);

    common::BoxPairs boxes;
    for (const auto& [image, place, target] : ordinary.pairs) {
      for (const int64_t start : rows.starts(image))
        boxes.add(start + place - rows.denoising(), target->box, ordinary.weight);
    }
    for (const auto& [image, place, target] : denoising.pairs) {
      for (int64_t set = 0; set < rows.sets; ++set) {
        classes.add_match(rows.first(image, set) + place, *target);
        boxes.add(rows.first(image, set) + place, target->box, denoising.weight);
      }
    }
    sums.set("class", classes.sum());
    boxes.set_terms(rows.boxes, sums);
    if (!rows.training) return;
    sums.set("bins", bin_term(rows, outputs, kinds));
    sums.set("distillation", distillation_term(rows, outputs["layer_bins"], kinds));
  }

  static void count(const tk::Record& batch, tk::Record& counts) {
    common::count_objects(batch, {"class", "l1", "giou", "bins"}, counts);
  }

 private:
  bool matchability_;
};

}  // namespace

TK_PLUGIN(tk::loss<DfineLoss>("dfine_loss"))
