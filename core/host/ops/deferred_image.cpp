#include "host/ops/deferred_image.hpp"

#include <mutex>

#include <torch/library.h>

namespace toolkit {
namespace {

struct DeferredImage : at::TensorImpl {
  DeferredImage(const tk_region& part, DecodeRegion decoder)
      : at::TensorImpl(c10::DispatchKeySet(c10::DispatchKey::CPU),
                       caffe2::TypeMeta::Make<uint8_t>(), at::kCPU),
        region(part),
        decode(std::move(decoder)) {
    set_sizes_contiguous({3, region.height, region.width});
  }

  tk_region region;
  DecodeRegion decode;
  std::mutex mutex;  ///< A dataset may keep an image, and give it to several threads.
  at::Tensor result;
};

DeferredImage& as_image(const at::Tensor& tensor) {
  return dynamic_cast<DeferredImage&>(*tensor.unsafeGetTensorImpl());
}

}  // namespace

at::Tensor defer_image(const tk_region& region, DecodeRegion decode) {
  return at::detail::make_tensor<DeferredImage>(region, std::move(decode));
}

bool is_deferred_image(const at::Tensor& tensor) {
  return !tensor.has_storage() &&
         dynamic_cast<DeferredImage*>(tensor.unsafeGetTensorImpl()) != nullptr;
}

at::Tensor decoded(const at::Tensor& image) {
  DeferredImage& it = as_image(image);
  const std::lock_guard lock(it.mutex);
  if (!it.result.defined()) it.result = decoded_draft(image, it.region.height, it.region.width);
  return it.result;
}

at::Tensor slice_deferred(const at::Tensor& image, int64_t dimension, int64_t start, int64_t end) {
  if (dimension < 1 || dimension > 2 || start < 0 || start >= end || end > image.size(dimension))
    return {};
  tk_region part = as_image(image).region;
  (dimension == 1 ? part.y : part.x) += start;
  (dimension == 1 ? part.height : part.width) = end - start;
  return defer_image(part, as_image(image).decode);
}

at::Tensor decoded_draft(const at::Tensor& image, int64_t least_height, int64_t least_width) {
  tk_region region = as_image(image).region;
  region.least_height = std::clamp<int64_t>(least_height, 1, region.height);
  region.least_width = std::clamp<int64_t>(least_width, 1, region.width);
  return as_image(image).decode(region);
}

TORCH_LIBRARY_FRAGMENT(toolkit, library) {
  library.def("draft(Tensor(a) image, int[2] least_size) -> Tensor(a)",
              [](const at::Tensor& image, at::IntArrayRef /*least_size*/) { return image; });
}

}  // namespace toolkit
