#include "common/boxes/objects.hpp"
#include "regions.hpp"
#include "toolkit/sdk.hpp"

namespace {

class ClassMasks {
 public:
  explicit ClassMasks(const tk::Setup& setup)
      : classes_(static_cast<int64_t>(setup.description["classes"].size())),
        gives_probabilities_(setup.options["probabilities"].as<bool>()) {
    if (classes_ < 1 || classes_ > 254)
      throw tk::BadInput("it takes from 1 to 254 classes, and the data has ", classes_);
    if (setup.description["regions"].as_or(false)) {
      regions_.emplace(setup);
    } else if (setup.description["statistics"]["regions"].size() > 0) {
      throw tk::BadInput(
          "the classes are regions that overlap, and this model gives each pixel "
          "one class; use the plugin nnunet");
    }
    if (const tk::Node threshold = setup.options["score_threshold"])
      score_threshold_ = threshold.as<double>();
    if (setup.options["classes"].size() == 0) return;
    const std::vector<bool> wanted = common::wanted_classes(setup);
    reported_ = {0};
    for (int64_t k = 0; k < classes_; ++k) reported_.push_back(wanted[k] ? k + 1 : 0);
  }

  /// Padded in a batch, since samples differ in their number of layers.
  void encode(tk::Record& sample) const {
    const tk::Tensor mask = sample["mask"];
    if (mask.dtype() != TK_UINT8)
      throw tk::BadInput("the mask must hold uint8 class ids; turn off what makes it soft");
    sample.set("mask", mask, TK_ROLE_MASK, TK_BATCH_PAD);
  }

  void decode(const tk::Record& /*sample*/, const tk::Record& outputs,
              tk::Record& prediction) const {
    const tk::Tensor logits = logits_of(outputs, 0);
    prediction.set("mask", mask_of(logits), TK_ROLE_MASK);
    if (gives_probabilities_)
      prediction.set("probabilities", probabilities_of(logits, 0), TK_ROLE_HEATMAP);
  }

  /// An ensemble of different networks gives only the mean of their probabilities.
  void refine(tk::Record& prediction) const {
    if (prediction.has("mask") || !prediction.has("probabilities")) return;
    const tk::Tensor p = prediction["probabilities"];
    const auto logarithm = [](const tk::Tensor& x) { return log(clamp(x, 1e-30, 1)); };
    const tk::Tensor logits = regions_ ? logarithm(p) - logarithm(1 - p)
                                       : logarithm(tk::cat({1 - p.sum({0}).unsqueeze(0), p}, 0));
    prediction.set("mask", mask_of(logits), TK_ROLE_MASK);
  }

  void apply_graph(const tk::Record& outputs, tk::Record& predictions) const {
    const tk::Tensor logits = logits_of(outputs, 1);
    predictions.set("mask", regions_ ? regions_->top_ids(logits) : class_ids(logits), TK_ROLE_MASK);
    if (gives_probabilities_)
      predictions.set("probabilities", probabilities_of(logits, 1), TK_ROLE_HEATMAP);
  }

 private:
  /// From [channels, ...] to uint8 [layers, ...].
  tk::Tensor mask_of(const tk::Tensor& logits) const {
    // With the classes last, each pixel's are compared in one pass.
    tk::Shape order(logits.rank());
    for (int64_t i = 0; i < logits.rank(); ++i) order[i] = (i + 1) % logits.rank();
    const tk::Tensor rows = reshape(reshape(permute(logits, order), {-1}), {-1, logits.size(0)});
    tk::Shape shape = logits.shape();
    shape[0] = -1;
    return reshape(regions_ ? regions_->layers(rows) : class_ids(rows), shape);
  }

  /// Of the classes, without the background.
  tk::Tensor probabilities_of(const tk::Tensor& logits, int64_t class_axis) const {
    return regions_ ? logits.sigmoid()
                    : logits.softmax(class_axis).slice(class_axis, 1, classes_ + 1);
  }

  /// uint8 [N, 1, ...], from logits [N, classes + 1, ...].
  tk::Tensor class_ids(const tk::Tensor& logits) const {
    tk::Tensor ids =
        score_threshold_ ? ids_above(logits, *score_threshold_) : argmax(logits, 1, true);
    if (!reported_.empty())
      ids = reshape(index_select(tk::Tensor::from(reported_), 0, reshape(ids, {-1})), ids.shape());
    return to(ids, TK_UINT8);
  }

  tk::Tensor ids_above(const tk::Tensor& logits, double threshold) const {
    const tk::Tensor likeliest = argmax(slice(logits, 1, 1, classes_ + 1), 1, true) + 1;
    return likeliest * to(gather(softmax(logits, 1), 1, likeliest) > threshold, TK_INT64);
  }

  tk::Tensor logits_of(const tk::Record& outputs, int64_t class_axis) const {
    tk::Tensor logits = outputs.fields().back().tensor;
    if (const int64_t wanted = classes_ + (regions_ ? 0 : 1); logits.size(class_axis) != wanted) {
      throw tk::BadInput("the model must give ", wanted, " channels",
                         regions_ ? "" : ", the background's first", ", but gives ",
                         logits.size(class_axis));
    }
    return logits;
  }

  int64_t classes_;
  bool gives_probabilities_;
  std::optional<class_masks::Regions> regions_;
  std::optional<double> score_threshold_;
  std::vector<int64_t> reported_;  ///< What each id is reported as; empty if all are as they are.
};

}  // namespace

TK_PLUGIN(tk::codec<ClassMasks>("class_masks"))
