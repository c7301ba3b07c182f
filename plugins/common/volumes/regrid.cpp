#include "common/volumes/regrid.hpp"

#include "common/masks/labels.hpp"
#include "toolkit/sdk/geometry.hpp"
#include "toolkit/sdk/ops.hpp"

namespace common {
namespace {

/// Where one new voxel reads from.
struct Tap {
  int64_t corner;
  int64_t nearest;  ///< Negative beyond the edges.
  std::array<int64_t, 3> steps;
  std::array<float, 3> shares;
};

Tap tap_at(const Point& position, const Extent& extent) {
  Tap tap{};
  bool inside = true;
  int64_t stride = 1;
  for (size_t i = 0; i < 3; ++i) {
    const auto size = static_cast<double>(extent[i]);
    const double centered = std::max(0.0, std::min(position[i] - 0.5, size - 1));
    const auto index = static_cast<int64_t>(centered);
    inside = inside && position[i] >= 0 && position[i] < size;
    tap.corner += index * stride;
    tap.nearest += static_cast<int64_t>(std::max(0.0, std::min(position[i], size - 1))) * stride;
    tap.steps[i] = index + 1 < extent[i] ? stride : 0;
    tap.shares[i] = static_cast<float>(centered - static_cast<double>(index));
    stride *= extent[i];
  }
  if (!inside) tap.nearest = -1;
  return tap;
}

float read_tap(const float* values, const Tap& tap, int64_t /*channel*/) {
  const auto mix = [](float a, float b, float share) { return a + (b - a) * share; };
  const auto line = [&](const float* at) { return mix(*at, at[tap.steps[0]], tap.shares[0]); };
  const auto plane = [&](const float* at) {
    return mix(line(at), line(at + tap.steps[1]), tap.shares[1]);
  };
  return mix(plane(values + tap.corner), plane(values + tap.corner + tap.steps[2]), tap.shares[2]);
}

uint8_t read_tap(const uint8_t* classes, const Tap& tap, int64_t layer) {
  if (tap.nearest >= 0) return classes[tap.nearest];
  return layer == 0 ? kIgnored : 0;
}

/// One field on its way to the new grid.
template <class T>
struct Transfer {
  Transfer(const tk::Field& field, const Extent& extent)
      : channels(field.tensor.size(0)),
        from(field.tensor.values<T>()),
        to(tk::Tensor::create<T>(shape_with(field.tensor, extent))),
        result{field.name, to.tensor(), field.role, field.batching} {}

  void fill_row(int64_t row, std::span<const Tap> taps) const {
    for (int64_t channel = 0; channel < channels; ++channel) {
      const T* const values = from.data() + channel * (std::ssize(from) / channels);
      T* next = to.data() + channel * (std::ssize(to) / channels) + row * std::ssize(taps);
      for (const Tap& tap : taps) *next++ = read_tap(values, tap, channel);
    }
  }

  int64_t channels;
  tk::Values<const T> from;
  tk::Values<T> to;
  tk::Field result;
};

}  // namespace

tk::Tensor image_of(const tk::Record& sample) {
  for (const tk::Field& field : sample.fields()) {
    if (field.role == TK_ROLE_IMAGE) return field.tensor;
  }
  throw tk::BadInput("it needs an image, and the sample has none");
}

void regrid(tk::Record& sample, const Matrix& to_former, const ChangeField& change) {
  const tk::Tensor image = image_of(sample);
  for (tk::Field& field : sample.fields()) {
    if (field.role == TK_ROLE_BOXES || field.role == TK_ROLE_KEYPOINTS)
      throw tk::BadInput("it moves only images and masks, and the sample has '", field.name, "'");
    if (!is_dense(field)) continue;
    if (extent_of(field.tensor) != extent_of(image))
      throw tk::BadInput("'", field.name, "' is not of the image's size");
    field.tensor = change(field);
    sample.set(field);
  }
  const Matrix to_source = sample.has("to_source") ? Matrix::from(sample["to_source"]) : Matrix();
  sample.set("to_source", (to_source * to_former).tensor(image.rank() - 1));
  if (const std::optional<Matrix> world = world_of(sample))
    sample.set("to_world", (*world * to_former).tensor());
}

void reorder(tk::Record& sample, const AxisOrder& order) {
  regrid(sample, order.to_former(extent_of(image_of(sample))),
         [&](const tk::Field& field) { return order.apply(field.tensor); });
}

void pad_to(tk::Record& sample, const Extent& least) {
  const tk::Tensor image = image_of(sample);
  tk::Shape amounts;
  Extent shift{};
  for (int64_t i = 0; i + 1 < image.rank(); ++i) {
    const int64_t extra = std::max<int64_t>(0, least[i] - extent_of(image)[i]);
    amounts.insert(amounts.end(), {extra / 2, extra - extra / 2});
    shift[i] = -(extra / 2);
  }
  if (std::ranges::max(amounts) == 0) return;
  regrid(sample, Matrix::translation(to_point(shift)),
         [&](const tk::Field& field) { return pad(field.tensor, amounts); });
}

void crop(tk::Record& sample, const Extent& corner, const Extent& extent) {
  regrid(sample, Matrix::translation(to_point(corner)), [&](const tk::Field& field) {
    tk::Tensor part = field.tensor;
    for (int64_t i = 0; i + 1 < part.rank(); ++i)
      part = slice(part, -1 - i, corner[i], corner[i] + extent[i]);
    // A copy, since a view would keep the whole volume in memory.
    return part.shape() == field.tensor.shape() ? part : tk::cat({part}, 0);
  });
}

void resample(tk::Record& sample, const Extent& extent, const Matrix& to_former,
              const Displace& displace) {
  std::vector<Transfer<float>> images;
  std::vector<Transfer<uint8_t>> masks;
  regrid(sample, to_former, [&](const tk::Field& field) {
    if (holds_classes(field)) {
      masks.emplace_back(field, extent);
    } else {
      images.emplace_back(field, extent);
    }
    return field.tensor;
  });

  const Extent former = extent_of(image_of(sample));
  std::vector<Point> positions(extent[0]);
  std::vector<Tap> taps(extent[0]);
  for (int64_t row = 0; row < extent[1] * extent[2]; ++row) {
    const Point start = to_point({0, row % extent[1], row / extent[1]});
    for (size_t x = 0; x < positions.size(); ++x)
      positions[x] = {static_cast<double>(x) + 0.5, start[1] + 0.5, start[2] + 0.5};
    if (displace) displace(row % extent[1], row / extent[1], positions);
    for (size_t x = 0; x < taps.size(); ++x) taps[x] = tap_at(to_former(positions[x]), former);
    for (const auto& image : images) image.fill_row(row, taps);
    for (const auto& mask : masks) mask.fill_row(row, taps);
  }

  for (const auto& image : images) sample.set(image.result);
  for (const auto& mask : masks) sample.set(mask.result);
}

}  // namespace common
