#include "common/masks/labels.hpp"
#include "common/volumes/nonzero_mask.hpp"
#include "common/volumes/regrid.hpp"
#include "toolkit/sdk.hpp"

namespace {

using common::Extent;

struct Bounds {
  Extent low;
  Extent high{};  ///< Past the last voxel.
};

template <class T>
Bounds bounds_of(const tk::Values<const T>& values) {
  const Extent extent = common::extent_of(values.tensor());
  const auto is_nonzero = [](T value) { return value != 0; };
  Bounds bounds{extent};
  for (int64_t row = 0; row * extent[0] < std::ssize(values); ++row) {
    const std::span<const T> line = values.subspan(row * extent[0], extent[0]);
    const auto first = std::ranges::find_if(line, is_nonzero);
    if (first == line.end()) continue;
    const Extent start{first - line.begin(), row % extent[1], row / extent[1] % extent[2]};
    const Extent end{line.rend() - std::find_if(line.rbegin(), line.rend(), is_nonzero),
                     start[1] + 1, start[2] + 1};
    for (size_t i = 0; i < 3; ++i) {
      bounds.low[i] = std::min(bounds.low[i], start[i]);
      bounds.high[i] = std::max(bounds.high[i], end[i]);
    }
  }
  return bounds;
}

/// In a cascade, nnU-Net resamples the background outside the image's mask as a label of its own.
void mark_outside(tk::Record& sample) {
  const std::vector<uint8_t> inside = common::nonzero_mask(common::image_of(sample));
  const auto found = sample["previous_mask"].slice(0, 0, 1).values<uint8_t>();
  const auto marked = tk::Tensor::create<uint8_t>(found.tensor().shape());
  for (size_t i = 0; i < inside.size(); ++i)
    marked[i] = found[i] == 0 && inside[i] == 0 ? common::kIgnored : found[i];
  sample.set("previous_mask", marked.tensor(), TK_ROLE_MASK);
}

struct CropNonzero {
  static void apply(tk::Record sample, const tk::Sink& emit) {
    const tk::Tensor image = common::image_of(sample);
    const auto [low, high] = image.dtype() == TK_INT16 ? bounds_of(image.values<int16_t>())
                                                       : bounds_of(image.values<float>());
    if (high[0] > 0)
      common::crop(sample, low, {high[0] - low[0], high[1] - low[1], high[2] - low[2]});
    if (sample.has("previous_mask")) mark_outside(sample);
    emit(sample);
  }
};

}  // namespace

TK_PLUGIN(tk::transform<CropNonzero>("crop_nonzero"))
