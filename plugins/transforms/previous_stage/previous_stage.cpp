#include "common/volumes/regrid.hpp"
#include "toolkit/sdk.hpp"

namespace {

class PreviousStage {
 public:
  explicit PreviousStage(const tk::Setup& setup)
      : labels_(setup.options["labels"].list<int64_t>()),
        values_(setup.description["category_ids"].list<int64_t>()) {}

  void apply(tk::Record sample, const tk::Sink& emit) const {
    if (labels_.empty()) return emit(sample);
    if (!sample.has("previous_mask"))
      throw tk::BadInput(
          "this is a cascade's second stage, which predicts only after its first, and cannot be "
          "trained");
    const tk::Tensor ids = sample["previous_mask"].slice(0, 0, 1);
    std::vector<tk::Tensor> channels{sample["image"].to(TK_FLOAT32)};
    for (const int64_t label : labels_) {
      // A label that no class is written as gets an id that no voxel has.
      const int64_t id = std::ranges::find(values_, label) - values_.begin() + 1;
      channels.push_back(eq(ids, tk::Tensor::from(std::vector{id})).to(TK_FLOAT32));
    }
    sample.erase("previous_mask");
    sample.set("image", cat(channels, 0), TK_ROLE_IMAGE, TK_BATCH_STACK);
    emit(sample);
  }

 private:
  std::vector<int64_t> labels_;
  std::vector<int64_t> values_;  ///< By class.
};

}  // namespace

TK_PLUGIN(tk::transform<PreviousStage>("previous_stage"))
