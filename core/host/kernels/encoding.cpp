#include "host/kernels/encoding.hpp"

#include <cstring>

#include <ATen/record_function.h>

#include "host/kernels/layout.hpp"

namespace toolkit::kernels {
namespace {

/// Floats that wait in the first-level cache to be encoded.
constexpr int64_t kEncodedAtOnce = 4096;

CodedRows coded_rows(const Encoded& batch, int64_t first) {
  const auto& [scale, zero_point, smoothing] = batch.encoding.quantization;
  const int64_t pitch = pixel_pitch(batch.tensor) * batch.tensor.element_size();
  return {.data = static_cast<uint8_t*>(batch.tensor.data_ptr()) + first * pitch,
          .pitch = pitch,
          .arithmetic = batch.encoding.arithmetic,
          .scale = scale,
          .zero_point = static_cast<float>(zero_point),
          .smoothing = smoothing.defined() ? smoothing.const_data_ptr<float>() : nullptr};
}

void convert_pixels(const Encoded& from, const Encoded& to, Range pixels) {
  const int64_t channels = to.tensor.size(1);
  if (from.encoding == to.encoding) {
    simd().copy_coded(coded_rows(from, pixels.begin), coded_rows(to, pixels.begin), pixels.size(),
                      channels * to.tensor.element_size());
  } else if (from.encoding.is_float()) {
    simd().encode(rows_of(from.tensor).from(pixels.begin), coded_rows(to, pixels.begin),
                  pixels.size(), channels);
  } else {
    to.write(pixels, [&](Range piece, Rows floats) {
      simd().decode(coded_rows(from, piece.begin), floats, piece.size(), channels);
    });
  }
}

/// From a batch with its channels first.
void interleave_planes(const at::Tensor& from, const Encoded& to) {
  const int64_t channels = from.size(1);
  const int64_t plane = from.numel() / from.size(0) / channels;
  const ConstRows planes{from.const_data_ptr<float>(), plane};
  const auto interleave = [&](Range pixels, Rows floats) {
    for (int64_t first = pixels.begin; first < pixels.end;) {
      const int64_t count = std::min({plane - first % plane, pixels.end - first, int64_t{512}});
      simd().transpose(planes.from(first / plane * channels, first % plane),
                       floats.from(first - pixels.begin), channels, count);
      first += count;
    }
  };
  for_each_range(from.size(0) * plane, channels,
                 [&](Range pixels) { to.write(pixels, interleave); });
}

}  // namespace

bool Quantization::operator==(const Quantization& other) const {
  return scale == other.scale && zero_point == other.zero_point &&
         smoothing.defined() == other.smoothing.defined() &&
         (!smoothing.defined() || smoothing.equal(other.smoothing));
}

at::ScalarType Encoding::type() const {
  if (is_float()) return at::kFloat;
  return arithmetic == Arithmetic::kBFloat16 ? at::kBFloat16 : at::kByte;
}

void Encoded::write(Range pixels, const std::function<void(Range, Rows)>& produce) const {
  if (encoding.is_float()) return produce(pixels, grid_of(tensor).rows.from(pixels.begin));
  const int64_t channels = tensor.size(1);
  const int64_t step = divide_up(kEncodedAtOnce, channels);
  const Buffer room(step * channels);
  CodedRows to = coded_rows(*this, pixels.begin);
  for (int64_t first = pixels.begin; first < pixels.end; first += step) {
    const Range piece{first, std::min(first + step, pixels.end)};
    produce(piece, {room.data(), channels});
    simd().encode({room.data(), channels}, to, piece.size(), channels);
    to.data += piece.size() * to.pitch;
  }
}

ConstRows Encoded::read(Range pixels, Buffer& room) const {
  if (encoding.is_float()) return rows_of(tensor).from(pixels.begin);
  const int64_t channels = tensor.size(1);
  if (room.size() < pixels.size() * channels) room = Buffer(pixels.size() * channels);
  simd().decode(coded_rows(*this, pixels.begin), {room.data(), channels}, pixels.size(), channels);
  return {room.data(), channels};
}

void convert(const Encoded& from, const Encoded& to) {
  RECORD_FUNCTION("toolkit::convert", (std::vector<c10::IValue>{from.tensor}));
  const int64_t channels = to.tensor.size(1);
  if (from.encoding.is_float() && pixel_pitch(from.tensor) == 0 && from.tensor.is_contiguous())
    return interleave_planes(from.tensor, to);
  const Encoded source{with_channels_last(from.tensor), from.encoding};
  for_each_range(to.tensor.numel() / channels, channels,
                 [&](Range pixels) { convert_pixels(source, to, pixels); });
}

}  // namespace toolkit::kernels
