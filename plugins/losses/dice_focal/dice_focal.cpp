#include <numeric>

#include "common/masks/labels.hpp"
#include "toolkit/sdk.hpp"

namespace {

using tk::Tensor;

constexpr double kSmoothing = 1e-5;
/// Outside training, this many logits are worked on at a time. Each takes about 30 bytes.
constexpr int64_t kLogitsAtOnce = int64_t{1} << 18;

/// [B, C, spatial...] as [B, C, V]. The softmax then lays each class out in one long row, where a
/// handful of classes side by side would leave the processor's vectors half empty.
Tensor as_rows(const Tensor& dense) { return reshape(dense, {dense.size(0), dense.size(1), -1}); }

class DiceFocal {
 public:
  explicit DiceFocal(const tk::Setup& setup)
      : dice_(setup.options["dice"].as<double>()),
        focal_(setup.options["focal"].as<double>()),
        gamma_(setup.options["gamma"].as<double>()),
        weights_(setup.options["class_weights"].list<float>()) {
    const size_t channels = setup.description["classes"].size() + 1;
    if (weights_.empty()) weights_ = setup.description["class_weights"].list<float>();
    if (weights_.empty()) weights_.assign(channels, 1);
    if (weights_.size() != channels) {
      throw tk::BadInput("class_weights has ", weights_.size(), " values, but needs ", channels,
                         ": the background's, then one for each class");
    }
    if (dice_ == 0 && focal_ == 0) throw tk::BadInput("dice and focal cannot both be 0");
    // Between these, the slope at a certain prediction is infinite.
    if (gamma_ > 0 && gamma_ < 1) throw tk::BadInput("gamma must be 0, or at least 1");
  }

  void sum(const tk::Record& outputs, const tk::Record& batch, tk::Record& sums) const {
    const Tensor logits = as_rows(outputs.fields().back().tensor);  // [B, C, V]
    const Tensor layers = as_rows(batch["mask"]);                   // [B, L, V]
    if (logits.size(2) != layers.size(2) || logits.size(1) != std::ssize(weights_)) {
      throw tk::BadInput("the model must give ", weights_.size(), " channels of the mask's size");
    }
    // A backward pass would keep every part's tensors anyway.
    const int64_t length = logits.size(2);
    const int64_t part =
        tk::context()->mode == TK_MODE_TRAIN
            ? length
            : std::max<int64_t>(1, kLogitsAtOnce / (logits.size(0) * logits.size(1)));
    VoxelSums all;
    if (part >= length) add_voxels(logits, layers, all);
    for (int64_t first = 0; part < length && first < length; first += part)
      add_voxels(slice(logits, 2, first, first + part), slice(layers, 2, first, first + part), all);

    const Tensor weights = class_weights(batch) / weights_.size();
    if (dice_ > 0) {
      const Tensor overlap = (2 * all.shared + kSmoothing) / (all.total + kSmoothing);
      sums.set("dice", dice_ * tk::sum(weights * (1 - overlap)));
    }
    if (focal_ > 0)
      sums.set("focal", -focal_ * tk::sum(weights * all.errors / clamp(all.voxels, 1, 1e30)));
  }

 private:
  struct VoxelSums {
    Tensor shared, total, errors;  // [B, C]
    Tensor voxels;                 // [B, 1]
  };

  void add_voxels(const Tensor& logits, const Tensor& layers, VoxelSums& sums) const {
    const auto add = [](Tensor& sum, const Tensor& more) { sum = sum ? sum + more : more; };
    const Tensor valid = to(slice(layers, 1, 0, 1) < common::kIgnored, TK_FLOAT32);  // [B, 1, V]
    const Tensor target = multi_hot(layers);
    const Tensor log_p = log_softmax(to(logits, TK_FLOAT32), 1);
    const Tensor p = exp(log_p);
    if (dice_ > 0) {
      add(sums.shared, tk::sum(p * target, {2}));
      add(sums.total, tk::sum(p * valid, {2}) + tk::sum(target, {2}));
    }
    if (focal_ > 0) {
      add(sums.errors, tk::sum(pow(1 - p, gamma_) * log_p * target, {2}));
      add(sums.voxels, tk::sum(valid, {2}));
    }
  }

  /// The background is where the first layer is 0; in the others, 0 means nothing.
  Tensor multi_hot(const Tensor& layers) const {
    std::vector<int16_t> ids(weights_.size());
    std::iota(ids.begin(), ids.end(), 0);
    Tensor target;
    for (int64_t layer = 0; layer < layers.size(1); ++layer) {
      const Tensor column = unsqueeze(Tensor::from(ids), 1);
      const Tensor own = to(eq(slice(layers, 1, layer, layer + 1), column), TK_FLOAT32);
      target = target ? target + own : own;
      ids[0] = -1;
    }
    return target;
  }

  /// [B, C]. A class that is not annotated hides in the background, so neither can be trained.
  Tensor class_weights(const tk::Record& batch) const {
    Tensor weights = Tensor::from(weights_);
    if (!batch.has("annotated")) return weights;
    const Tensor annotated = to(batch["annotated"] > 0, TK_FLOAT32);
    const Tensor complete = to(tk::sum(1 - annotated, {1}) < 0.5, TK_FLOAT32);
    return weights * tk::cat({unsqueeze(complete, 1), annotated}, 1);
  }

  double dice_;
  double focal_;
  double gamma_;
  std::vector<float> weights_;
};

}  // namespace

TK_PLUGIN(tk::loss<DiceFocal>("dice_focal"))
