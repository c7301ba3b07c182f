#include "toolkit/sdk.hpp"

namespace {

class BinaryMask {
 public:
  explicit BinaryMask(const tk::Setup& setup) {
    if (setup.options["output"]) output_ = setup.options["output"].as<std::string>();
    if (const size_t classes = setup.description["classes"].size(); classes > 1) {
      throw tk::BadInput("it tells one class from the background, but the data has ", classes,
                         " classes; use a plugin for several, or join them with --set "
                         "dataset.threshold=N, which takes all that is brighter than N");
    }
    if (const tk::Node ignore = setup.description["statistics"]["ignore"]) {
      throw tk::BadInput(
          "it cannot ignore the masks' value ", ignore.as<int64_t>(),
          "; with --set dataset.threshold=N, all that is brighter than N is foreground");
    }
  }

  void encode(tk::Record& sample) const {
    sample.set("mask", to(sample["mask"], TK_FLOAT32), TK_ROLE_MASK, TK_BATCH_STACK);
  }

  /// Logits, not probabilities, since they are what is resampled to the source's size.
  void decode(const tk::Record& /*sample*/, const tk::Record& outputs,
              tk::Record& prediction) const {
    prediction.set("mask_logits", chosen_map(outputs, 3), TK_ROLE_HEATMAP);
  }

  void apply_graph(const tk::Record& outputs, tk::Record& predictions) const {
    const tk::Tensor logits = chosen_map(outputs, 4);
    predictions.set("mask_logits", logits, TK_ROLE_HEATMAP);
    predictions.set("probabilities", sigmoid(logits), TK_ROLE_HEATMAP);
  }

 private:
  tk::Tensor chosen_map(const tk::Record& outputs, int64_t rank) const {
    tk::Tensor logits = output_.empty() ? outputs.fields().back().tensor : outputs[output_];
    if (logits.rank() != rank || logits.size(-3) != 1) {
      throw tk::BadInput("the model's output must have the shape [batch, 1, height, width]");
    }
    return logits;
  }

  std::string output_;
};

}  // namespace

TK_PLUGIN(tk::codec<BinaryMask>("binary_mask"))
