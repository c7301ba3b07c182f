#include "host/record/pixels.hpp"

#include <cmath>

#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>

#include "host/base/error.hpp"
#include "host/base/text.hpp"

namespace toolkit {
namespace {

constexpr const char* kUnscaledText = "unscaled";
constexpr const char* kToValuesField = "to_values";
constexpr double kWhiteLevel = 255;

void warn_of_image(Monitor& monitor, const Record& source, const std::string& message) {
  const std::string path = source.text("path");
  monitor.add_problem({false, path.empty() ? source.text("name") : path, message});
}

void replace_image(Record& source, at::Tensor pixels) {
  Field image = *source.image();
  image.tensor = std::move(pixels);
  source.set(std::move(image));
}

PixelScale scale_of_range(const std::vector<double>& range, int64_t channels) {
  const at::Tensor ends =
      at::tensor(range, at::kDouble).reshape({-1, 2, 1}).expand({channels, 2, 1});
  const at::Tensor low = ends.slice(1, 0, 1);
  return {low.to(at::kFloat), ends.slice(1, 1, 2).sub(low).div(kWhiteLevel).to(at::kFloat)};
}

std::string pixel_type_of(const Json& description) {
  const Json& type = member(description, "pixel_type");
  return type.is_null() ? kRgb8 : to_display(type);
}

/// Only the grey or the colours of a file that has further bands.
void keep_color_bands(Monitor& monitor, Record& source) {
  const at::Tensor image = source.image()->tensor;
  const int64_t colors = parse_int(source.text("color_bands")).value_or(0);
  if (colors < 1 || colors >= image.size(0)) return;
  warn_of_image(monitor, source,
                fmt::format("only {} of its {} bands are read, as these weights were trained on "
                            "RGB; train again to use them all",
                            colors, image.size(0)));
  replace_image(source, image.slice(0, 0, colors));
}

double peak_of(const at::Tensor& values) { return values.nan_to_num().abs().max().item<double>(); }

/// Whether values that reach so far count from 0 to 1, rather than in a sensor's steps.
bool is_unit_peak(double peak) { return peak <= 4; }

/// A range for a sensor's steps says nothing of floats from 0 to 1, nor the reverse.
bool is_in_trained_units(const at::Tensor& image, const at::Tensor& values, const PixelScale& scale,
                         const std::string& trained_type) {
  const bool trained_on_floats = trained_type == "float32";
  if (!trained_on_floats && trained_type != "uint16" && trained_type != "int16") return true;
  if (image.is_floating_point() == trained_on_floats) return true;
  return is_unit_peak(peak_of(scale.offset.add(scale.step, kWhiteLevel))) ==
         (image.is_floating_point() && is_unit_peak(peak_of(values)));
}

/// The value of white in an image of which nothing else is known. A little beyond 1 or 255 is taken
/// for overshoot, since the next scale would leave it five levels or fewer.
double customary_white(const at::Tensor& image, double peak) {
  if (image.is_floating_point() && is_unit_peak(peak)) return 1;
  return peak <= 2 * kWhiteLevel ? kWhiteLevel : UINT16_MAX;
}

void set_levels(Record& source, const at::Tensor& levels, const PixelScale& scale) {
  replace_image(source, levels);
  source.set({kToValuesField, at::cat({scale.step, scale.offset}, 1).squeeze(2)});
  source.texts.erase(kUnscaledText);
}

/// For weights that were trained on 8 bits.
void scale_by_custom(Monitor& monitor, Record& source, const at::Tensor& values) {
  constexpr double kDimLevel = 32;
  const at::Tensor image = source.image()->tensor;
  const double peak = peak_of(values);
  const double white = customary_white(image, peak);
  const at::Tensor levels = values.nan_to_num().mul_(kWhiteLevel / white).round_().clamp_(0, 255);
  const bool is_dim = white == kWhiteLevel
                          ? image.is_floating_point() && levels.mean().item<double>() < 1
                          : white > 1 && peak * kWhiteLevel / white < kDimLevel;
  if (is_dim) {
    warn_of_image(
        monitor, source,
        fmt::format("it is read as nearly black, since its values reach only {:g} of {}; "
                    "unless the weights were trained on images that were read so, give its "
                    "range with --set data.pixel_range=LOW,HIGH",
                    peak, white));
  }
  set_levels(source, levels.to(at::kByte), scale_of_range({0, white}, image.size(0)));
}

void scale_pixels(Monitor& monitor, Record& source, const Json& description) {
  const at::Tensor values = pixel_values(source);
  const std::optional<PixelScale> scale = pixel_scale(description);
  if (!scale ||
      !is_in_trained_units(source.image()->tensor, values, *scale, pixel_type_of(description))) {
    scale_by_custom(monitor, source, values);
    return;
  }
  const at::Tensor levels = values.sub(scale->offset).div_(scale->step).nan_to_num_(0);
  const at::Tensor clipped = levels.clamp(0, kWhiteLevel);
  if (2 * clipped.ne(levels).count_nonzero().item<int64_t>() > levels.numel()) {
    warn_of_image(monitor, source,
                  "most of its values lie outside the range of the training images, and are "
                  "clipped; if its units are others, give its range with --set "
                  "data.pixel_range=LOW,HIGH");
  }
  set_levels(source, clipped, *scale);
}

}  // namespace

void mark_unscaled(Record& source) {
  const Field* image = source.image();
  if (image != nullptr && image->tensor.dim() == 3 && image->tensor.scalar_type() != at::kByte)
    source.texts[kUnscaledText] = "true";
}

bool is_unscaled(const Record& source) {
  const Field* image = source.image();
  if (image == nullptr || image->tensor.dim() != 3 || image->tensor.numel() == 0) return false;
  const at::ScalarType type = image->tensor.scalar_type();
  return type == at::kUInt16 || (type != at::kByte && source.texts.contains(kUnscaledText));
}

at::Tensor pixel_values(const Record& source) {
  // The lowest and the highest float are customary marks of missing data.
  constexpr double kLargestValue = 1e30;
  const at::Tensor values = source.image()->tensor.to(at::kFloat);
  at::Tensor missing = values.abs().gt(kLargestValue);
  const std::optional<double> no_data = parse_float(trim(source.text("no_data")));
  if (no_data && std::abs(*no_data) <= kLargestValue) missing.logical_or_(values.eq(*no_data));
  return values.masked_fill(missing, NAN);
}

std::optional<PixelScale> pixel_scale(const Json& description) {
  const Json& range = member(description, "pixel_range");
  if (range.is_null() || description.value("axes", 2) != 2) return std::nullopt;
  const int64_t channels = description.value("channels", 3);
  bool is_valid = range.is_array() && (range.size() == 2 || std::ssize(range) == 2 * channels);
  for (size_t i = 0; is_valid && i < range.size(); i += 2)
    is_valid = range[i].is_number() && range[i + 1].is_number() && range[i] < range[i + 1];
  if (!is_valid) {
    throw InputError(
        "data.pixel_range is {}; it takes a lower and a higher value, once or for each of the {} "
        "channels",
        to_text(range), channels);
  }
  return scale_of_range(range.get<std::vector<double>>(), channels);
}

void fit_pixels(Monitor& monitor, Record& source, const Json& description) {
  if (source.image() == nullptr || source.image()->tensor.dim() != 3 ||
      description.value("axes", 2) != 2) {
    return;
  }
  std::erase_if(source.fields, [](const Field& field) { return field.name == "palette_indices"; });
  const int64_t channels = description.value("channels", source.image()->tensor.size(0));
  if (pixel_type_of(description) == kRgb8) {
    if (channels != 3) return;  // A plugin made these images in a way of its own.
    keep_color_bands(monitor, source);
  }
  const std::string path = source.text("path");
  if (const at::Tensor image = source.image()->tensor; image.size(0) != channels) {
    if (path.empty()) return;
    if (image.size(0) != 1 || channels != 3) {
      throw InputError("{}: its channel count is {}, but that of the training images is {}", path,
                       image.size(0), channels);
    }
    replace_image(source, image.expand({3, -1, -1}).contiguous());
  }
  if (is_unscaled(source)) scale_pixels(monitor, source, description);
}

Record refit_pixels(Monitor& monitor, const Record& source, const Json& description) {
  Record other{{*source.image()}, source.texts};
  // Without a range of its own, the other network is best served by the levels as they are.
  const Field* undo = source.find(kToValuesField);
  if (undo != nullptr && pixel_scale(description)) {
    const at::Tensor columns = undo->tensor.unsqueeze(2);
    replace_image(other,
                  other.image()->tensor.mul(columns.slice(1, 0, 1)).add(columns.slice(1, 1, 2)));
    other.texts.erase("no_data");
    mark_unscaled(other);
  }
  fit_pixels(monitor, other, description);
  return other;
}

std::string pixel_summary(const Json& description) {
  const auto range = description.at("pixel_range").get<std::vector<double>>();
  std::string text = "Pixel values are scaled from";
  for (size_t i = 0; i + 1 < range.size(); i += 2)
    text += fmt::format("{} {:g} .. {:g}", i > 0 ? "," : "", range[i], range[i + 1]);
  return text + (range.size() > 2 ? ", band by band," : "") + " to the levels 0 .. 255";
}

}  // namespace toolkit
