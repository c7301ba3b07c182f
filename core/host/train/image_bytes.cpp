#include "host/train/image_bytes.hpp"

#include <span>

#include "host/ops/deferred.hpp"

namespace toolkit {
namespace {

constexpr const char* kBytesField = "toolkit.image_bytes";

/// Returns whether the bytes give the values again.
bool recover_bytes(std::span<const float> values, float factor, float offset, uint8_t* bytes) {
  int32_t misses = 0;
  for (const float value : values) {
    // In this order, NaN becomes 0.
    const auto level =
        static_cast<int32_t>(std::min(255.0F, std::max(0.0F, value * factor + offset + 0.5F)));
    misses |= static_cast<int32_t>((static_cast<float>(level) - offset) / factor != value);
    *bytes++ = static_cast<uint8_t>(level);
  }
  return misses == 0;
}

/// From "bytes" [B, C, H, W] and "to_pixels" [B, C, 2].
at::Tensor normalized_bytes(const Record& packed) {
  const at::Tensor to_pixels = packed.find("to_pixels")->tensor.unsqueeze(2);
  return packed.find("bytes")
      ->tensor.to(at::kFloat)
      .sub_(to_pixels.narrow(3, 1, 1))
      .div_(to_pixels.narrow(3, 0, 1));
}

void replace_image(Record& record, at::Tensor tensor) {
  std::ranges::find(record.fields, TK_ROLE_IMAGE, &Field::role)->tensor = std::move(tensor);
}

}  // namespace

void add_image_bytes(Record& sample) {
  const Field* const image = sample.image();
  const Field* const to_pixels = sample.find("to_pixels");
  const auto is_plain = [](const Field* field) {
    return field != nullptr && field->tensor.scalar_type() == at::kFloat &&
           field->tensor.is_contiguous();
  };
  if (!is_plain(image) || !is_plain(to_pixels) || image->batching != TK_BATCH_STACK ||
      image->tensor.dim() != 3 ||
      to_pixels->tensor.sizes() != at::IntArrayRef{image->tensor.size(0), 2}) {
    return;
  }
  const at::Tensor bytes = image->tensor.new_empty(image->tensor.sizes(), at::kByte);
  const auto* const rules = to_pixels->tensor.const_data_ptr<float>();
  const int64_t height = bytes.size(1);
  const int64_t width = bytes.size(2);
  for (int64_t row = 0; row < bytes.size(0) * height; ++row) {
    if (!recover_bytes(
            {image->tensor.const_data_ptr<float>() + row * width, static_cast<size_t>(width)},
            rules[row / height * 2], rules[row / height * 2 + 1],
            bytes.mutable_data_ptr<uint8_t>() + row * width)) {
      return;
    }
  }
  sample.set({kBytesField, bytes});
}

Batch collate_for_gpu(std::vector<Record> samples) {
  const auto has_bytes = [](const Record& sample) { return sample.find(kBytesField) != nullptr; };
  if (!std::ranges::all_of(samples, has_bytes)) return collate(samples, HostMemory::kPinned);
  Record first = samples.at(0);
  std::vector<Record> rules;
  for (Record& sample : samples) {
    replace_image(sample, sample.find(kBytesField)->tensor);
    rules.push_back(
        {{{"to_pixels", sample.find("to_pixels")->tensor, TK_ROLE_PLAIN, TK_BATCH_STACK}}, {}});
  }
  Batch batch = collate(samples, HostMemory::kPinned);
  batch.first = std::move(first);
  const at::Tensor bytes = batch.record.image()->tensor;
  batch.image_bytes = collate(rules, HostMemory::kPinned).record;
  batch.image_bytes.set({"bytes", bytes});
  replace_image(batch.record, defer(bytes.sizes(), [packed = batch.image_bytes] {
                  return normalized_bytes(packed);
                }));
  return batch;
}

Record upload(const Batch& batch, const BatchCopier& copier) {
  if (batch.image_bytes.fields.empty()) return copier.copy(batch.record);
  Record record = batch.record;
  replace_image(record, normalized_bytes(copier.copy(batch.image_bytes)));
  return copier.copy(std::move(record));
}

}  // namespace toolkit
