#include <numeric>

#include "common/boxes/assignment.hpp"
#include "common/transformers/set_loss.hpp"
#include "toolkit/sdk.hpp"

namespace {

using tk::Tensor;

class DetrLoss {
 public:
  explicit DetrLoss(const tk::Setup& setup) : no_object_(setup.options["no_object"].as<float>()) {}

  void sum(const tk::Record& outputs, const tk::Record& batch, tk::Record& sums) const {
    const bool layered = outputs.has("layer_logits");
    const Tensor logits = layered ? outputs["layer_logits"] : outputs["logits"].unsqueeze(1);
    const Tensor boxes = outputs[layered ? "layer_boxes" : "pred_boxes"];
    const int64_t layers = logits.size(1);
    const int64_t queries = logits.size(2);
    const int64_t columns = logits.size(3);
    const Tensor log_chances = log_softmax(logits, 3).reshape({-1, columns});
    const auto log_values = log_chances.values<float>();
    const auto box_values = boxes.values<float>();

    const auto images = common::read_targets(batch);
    std::vector<int64_t> labels(log_chances.size(0), columns - 1);
    std::vector<float> weights(labels.size(), no_object_);
    common::BoxPairs pairs;
    for (int64_t set = 0; set < std::ssize(images) * layers; ++set) {
      const std::vector<common::Target>& targets = images[set / layers];
      const int64_t first = set * queries;
      const std::vector<int64_t> matches = common::match_queries(
          box_values.subspan(4 * first, 4 * queries), targets, [&](int64_t query, int64_t label) {
            return -std::exp(double{log_values[(first + query) * columns + label]});
          });
      for (size_t i = 0; i < targets.size(); ++i) {
        if (matches[i] == common::kUnassigned) continue;
        labels[first + matches[i]] = targets[i].label;
        weights[first + matches[i]] = 1;
        pairs.add(first + matches[i], targets[i].box, 1);
      }
    }
    // Each layer's is a weighted mean, and the host divides by the images.
    const double mean_weight = std::accumulate(weights.begin(), weights.end(), 0.0) /
                               static_cast<double>(layers * std::ssize(images));
    const Tensor chosen = log_chances.gather(1, Tensor::from(labels).unsqueeze(1)).squeeze(1);
    sums.set("class", -tk::sum(chosen * Tensor::from(weights)) / mean_weight);
    pairs.set_terms(boxes, sums);
  }

  static void count(const tk::Record& batch, tk::Record& counts) {
    common::count_objects(batch, {"l1", "giou"}, counts);
  }

 private:
  float no_object_;
};

}  // namespace

TK_PLUGIN(tk::loss<DetrLoss>("detr_loss"))
