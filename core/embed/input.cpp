#include "input.hpp"

#include <cmath>

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/ones.h>

#include "host/base/error.hpp"
#include "host/plugin/tensors.hpp"
#include "host/record/pixels.hpp"

namespace toolkit::embed {
namespace {

constexpr const char* kInputName = "the input";

void require_of_input(bool holds, std::string_view rule) {
  if (!holds) throw InputError("{}: {}", kInputName, rule);
}

bool is_affine(const double* m) {
  const double determinant = m[0] * (m[5] * m[10] - m[6] * m[9]) -
                             m[1] * (m[4] * m[10] - m[6] * m[8]) +
                             m[2] * (m[4] * m[9] - m[5] * m[8]);
  return std::isnormal(determinant) && m[12] == 0 && m[13] == 0 && m[14] == 0 && m[15] == 1;
}

at::Tensor copy_of(const void* data, at::IntArrayRef shape, at::ScalarType type) {
  return at::from_blob(const_cast<void*>(data), shape, type).clone();
}

at::Tensor copy_of_image(const tk_input& input) {
  const at::IntArrayRef shape(input.shape, input.rank);
  const at::ScalarType type = to_scalar_type(input.dtype);
  if (input.strides == nullptr) return copy_of(input.data, shape, type);

  // LibTorch has no negative strides, so such an axis is viewed from its other end, and flipped.
  const auto element = static_cast<int64_t>(c10::elementSize(type));
  const char* lowest = static_cast<const char*>(input.data);
  std::vector<int64_t> strides;
  std::vector<int64_t> reversed;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    const int64_t bytes = input.strides[axis];
    require_of_input(bytes % element == 0, "its strides are in bytes, and must be whole elements");
    strides.push_back(std::abs(bytes) / element);
    if (bytes >= 0) continue;
    lowest += bytes * (shape[axis] - 1);
    reversed.push_back(axis);
  }
  // Nor can it flip uint16, which float32 holds exactly.
  const at::Tensor copy =
      at::empty(shape, type == at::kUInt16 ? at::kFloat : type)
          .copy_(at::from_blob(const_cast<char*>(lowest), shape, strides, type));
  return (reversed.empty() ? copy : copy.flip(reversed)).to(type);
}

}  // namespace

Record source_from(const tk_input& input, const Json& description) {
  require_of_input(input.data != nullptr && input.shape != nullptr, "its data or shape is null");
  require_of_input(input.rank == 3 || input.rank == 4,
                   "its shape must be channels, height, width; or channels, z, y, x");
  require_of_input(std::all_of(input.shape, input.shape + input.rank, [](auto n) { return n > 0; }),
                   "its sizes must be positive");
  require_of_input(input.dtype >= TK_BOOL && input.dtype <= TK_FLOAT64, "its dtype is unknown");
  // Without a range, nothing tells pixel values from floats that the caller has normalised.
  require_of_input(input.rank == 4 || input.dtype == TK_UINT8 || input.dtype == TK_UINT16 ||
                       description.contains("pixel_range"),
                   "an image must be uint8 or uint16 for this network, unless the setting "
                   "data.pixel_range=LOW,HIGH gives its range; the recipe normalises it");
  require_of_input(input.rank == 4 || input.to_world == nullptr, "only a volume has a to_world");
  require_of_input(input.to_world == nullptr || is_affine(input.to_world),
                   "its to_world must be invertible and row-major, with a last row of 0 0 0 1");
  require_of_input(input.boxes != nullptr || input.box_count == 0, "it counts boxes, but has none");
  require_of_input(input.reserved == 0, "its reserved member must be 0");

  at::Tensor image = copy_of_image(input);
  const bool is_volume = input.rank == 4;
  if (input.dtype != TK_UINT8 && input.dtype != TK_INT16 && (is_volume || input.dtype != TK_UINT16))
    image = image.to(at::kFloat);
  const auto finite = [](const at::Tensor& values, std::string_view name) {
    require_of_input(values.isfinite().all().item<bool>(),
                     fmt::format("there is a NaN or an infinity in its {}", name));
    return values;
  };
  Record source{.fields = {}, .texts = {{"name", kInputName}, {"path", kInputName}}};
  if (is_volume && image.is_floating_point()) finite(image, "values");
  source.set(image_field(image));
  mark_unscaled(source);
  if (input.to_world != nullptr)
    source.set({"to_world", finite(copy_of(input.to_world, {4, 4}, at::kDouble), "to_world")});
  if (input.boxes != nullptr) {
    const auto count = static_cast<int64_t>(input.box_count);
    source.set(
        {"boxes", finite(copy_of(input.boxes, {count, 4}, at::kFloat), "boxes"), TK_ROLE_BOXES});
    source.set({"scores", at::ones({count}), TK_ROLE_PER_OBJECT});
  }
  return source;
}

}  // namespace toolkit::embed
