#include "host/network/input_channels.hpp"

namespace toolkit {

void adapt_input_channels(Tensors& file, const Model& model, Coverage coverage,
                          Reporter& reporter) {
  if (model.description().value("axes", 2) != 2) return;
  const int64_t channels = model.description().value("channels", 3);
  const auto& slots = model.state().slots();
  const auto first = std::ranges::find_if(
      slots, [&](const Slot& slot) { return slot.shape.size() == 4 && slot.shape[1] == channels; });
  if (first == slots.end()) return;
  const auto found =
      file.find(coverage == Coverage::kBackbone ? first->backbone_name.value_or("") : first->name);
  if (found == file.end() || found->second.dim() != 4) return;
  const int64_t given = found->second.size(1);
  std::vector<int64_t> shape = first->shape;
  shape[1] = given;
  if (given == 0 || given == channels || found->second.sizes() != shape) return;

  const at::Tensor filters = found->second.to(at::kFloat);
  const at::Tensor adapted = filters.new_zeros(first->shape);
  for (int64_t i = 0; i < std::max(given, channels); ++i) {
    const int64_t from = i % given;
    const int64_t sharers = std::max<int64_t>((channels - from + given - 1) / given, 1);
    adapted.select(1, i % channels).add_(filters.select(1, from).div(sharers));
  }
  found->second = adapted;
  reporter.info("The filters of {} are spread from {} channels to {}", found->first, given,
                channels);
}

}  // namespace toolkit
