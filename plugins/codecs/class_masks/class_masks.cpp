#include "common/boxes/objects.hpp"
#include "toolkit/sdk.hpp"

namespace {

class ClassMasks {
 public:
  explicit ClassMasks(const tk::Setup& setup)
      : classes_(static_cast<int64_t>(setup.description["classes"].size())) {
    if (classes_ < 1 || classes_ > 254)
      throw tk::BadInput("it takes from 1 to 254 classes, and the data has ", classes_);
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
    // With the classes last, each pixel's are compared in one pass.
    tk::Shape order(logits.rank());
    for (int64_t i = 0; i < logits.rank(); ++i) order[i] = (i + 1) % logits.rank();
    tk::Shape shape = logits.shape();
    shape[0] = 1;
    const tk::Tensor rows = reshape(reshape(permute(logits, order), {-1}), {-1, classes_ + 1});
    prediction.set("mask", reshape(class_ids(rows), shape), TK_ROLE_MASK);
  }

  void apply_graph(const tk::Record& outputs, tk::Record& predictions) const {
    predictions.set("mask", class_ids(logits_of(outputs, 1)), TK_ROLE_MASK);
  }

 private:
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
    if (logits.size(class_axis) != classes_ + 1) {
      throw tk::BadInput("the model must give ", classes_ + 1,
                         " channels, the background's first, but gives ", logits.size(class_axis));
    }
    return logits;
  }

  int64_t classes_;
  std::optional<double> score_threshold_;
  std::vector<int64_t> reported_;  ///< What each id is reported as; empty if all are as they are.
};

}  // namespace

TK_PLUGIN(tk::codec<ClassMasks>("class_masks"))
