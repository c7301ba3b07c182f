#include "common/poses/joint_maps.hpp"
#include "toolkit/sdk.hpp"

namespace {

using tk::Tensor;

/// The mean cell of distributions [B, K, n], as [B, K, 1]. Its true gradient is the cell's number,
/// which would make learning depend on where a joint is. This one is deliberately 2 from the mean
/// on, and -2 before it.
struct SymmetricIntegral {
  static constexpr const char* kName = "symmetric_integral";

  static Tensor mean_cell(const Tensor& p) {
    return unsqueeze(sum(p * common::cell_numbers(p.size(2)), {2}), 2);
  }

  static void forward(const tk::Record& inputs, tk::Record& outputs) {
    outputs.set("cell", mean_cell(inputs["p"]));
  }

  static void backward(const tk::Record& inputs, const tk::Record& gradients, tk::Record& results) {
    const Tensor p = inputs["p"];
    const Tensor before = to(common::cell_numbers(p.size(2)) - mean_cell(p) < 0, TK_FLOAT32);
    results.set("p", gradients["cell"] * (2 - 4 * before));
  }
};

/// [B, K, 2]: x and y, in cells.
Tensor places_of(const Tensor& maps, const tk::Record& batch) {
  if (!batch.has("joint_norm"))
    throw tk::BadInput("it needs coordinates as targets; set codec.integral=sigmoid");
  const auto norm = static_cast<common::MapNorm>(batch["joint_norm"].values<uint8_t>()[0]);
  const Tensor p = to_distributions(to(maps, TK_FLOAT32), norm);
  std::vector<Tensor> axes;
  for (const int64_t across : {2, 3}) {
    tk::Record marginal;
    marginal.set("p", sum(p, {across}));
    axes.push_back(tk::apply_own<SymmetricIntegral>(marginal)["cell"]);
  }
  return cat(axes, 2);
}

class IntegralL1 {
 public:
  void sum(const tk::Record& outputs, const tk::Record& batch, tk::Record& sums) const {
    const Tensor maps = outputs.fields().at(0).tensor;
    const Tensor found = places_of(maps, batch);
    const Tensor truth = batch["joint_cells"];
    const Tensor sides = Tensor::from<int64_t>({maps.size(3), maps.size(2)});
    sums.set("l1", tk::sum(abs(found - slice(truth, 2, 0, 2)) / sides * slice(truth, 2, 2, 3)));
  }

  void measure(const tk::Record& outputs, const tk::Record& batch, tk::Record& measures) const {
    const Tensor maps = detach(outputs.fields().at(0).tensor);
    const auto places = places_of(maps, batch).values<double>();
    const auto cells = batch["joint_cells"].values<double>();
    common::Joints found;
    common::Joints truths;
    for (size_t i = 0; i < places.size() / 2; ++i) {
      found.push_back({places[2 * i], places[2 * i + 1]});
      truths.push_back({cells[3 * i], cells[3 * i + 1], cells[3 * i + 2]});
    }
    measures.set("acc", pck_accuracy(found, truths, maps));
  }
};

}  // namespace

TK_PLUGIN(tk::loss<IntegralL1>("integral_l1"))
