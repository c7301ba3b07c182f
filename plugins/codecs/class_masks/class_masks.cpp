#include "toolkit/sdk.hpp"

namespace {

class ClassMasks {
 public:
  explicit ClassMasks(const tk::Setup& setup)
      : classes_(static_cast<int64_t>(setup.description["classes"].size())) {
    if (classes_ < 1 || classes_ > 254)
      throw tk::BadInput("it takes from 1 to 254 classes, and the data has ", classes_);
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
    prediction.set("mask", reshape(to(argmax(rows, 1), TK_UINT8), shape), TK_ROLE_MASK);
  }

  void apply_graph(const tk::Record& outputs, tk::Record& predictions) const {
    predictions.set("mask", to(argmax(logits_of(outputs, 1), 1, true), TK_UINT8), TK_ROLE_MASK);
  }

 private:
  tk::Tensor logits_of(const tk::Record& outputs, int64_t class_axis) const {
    tk::Tensor logits = outputs.fields().back().tensor;
    if (logits.size(class_axis) != classes_ + 1) {
      throw tk::BadInput("the model must give ", classes_ + 1,
                         " channels, the background's first, but gives ", logits.size(class_axis));
    }
    return logits;
  }

  int64_t classes_;
};

}  // namespace

TK_PLUGIN(tk::codec<ClassMasks>("class_masks"))
