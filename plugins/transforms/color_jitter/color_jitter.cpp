#include <array>
#include <cmath>
#include <span>

#include "common/images/vectorized.hpp"
#include "toolkit/sdk.hpp"

namespace {

/// The three planes of an 8-bit image, one after another. It is passed by value, so that the
/// compiler knows that writing a pixel does not change it.
struct Rgb {
  uint8_t* values;
  size_t pixels;
};

template <class T>
T grey(T red, T green, T blue) {
  return T{0.299} * red + T{0.587} * green + T{0.114} * blue;
}

uint8_t blend(float value, float base, float factor) {
  const float rounded_up = factor * value + (1 - factor) * base + 0.5F;
  return static_cast<uint8_t>(std::min(std::max(static_cast<int>(rounded_up), 0), 255));
}

TK_VECTORIZED void blend_all(Rgb image, float base, float factor) {
  for (uint8_t& value : std::span(image.values, 3 * image.pixels))
    value = blend(value, base, factor);
}

TK_VECTORIZED double plane_mean(Rgb image, size_t channel) {
  constexpr size_t kPiece = size_t{1} << 16;  // Sums of 32 bits fill vectors better.
  const uint8_t* plane = image.values + channel * image.pixels;
  uint64_t total = 0;
  for (size_t first = 0; first < image.pixels; first += kPiece) {
    uint32_t sum = 0;
    for (const uint8_t value : std::span(plane + first, std::min(kPiece, image.pixels - first)))
      sum += value;
    total += sum;
  }
  return static_cast<double>(total) / static_cast<double>(image.pixels);
}

TK_VECTORIZED void saturation(Rgb image, float factor) {
  uint8_t* reds = image.values;
  uint8_t* greens = reds + image.pixels;
  uint8_t* blues = greens + image.pixels;
  for (size_t i = 0; i < image.pixels; ++i) {
    const float red = reds[i];
    const float green = greens[i];
    const float blue = blues[i];
    const float base = grey(red, green, blue);
    reds[i] = blend(red, base, factor);
    greens[i] = blend(green, base, factor);
    blues[i] = blend(blue, base, factor);
  }
}

void brightness(Rgb image, float factor) { blend_all(image, 0, factor); }

void contrast(Rgb image, float factor) {
  const double mean = grey(plane_mean(image, 0), plane_mean(image, 1), plane_mean(image, 2));
  blend_all(image, static_cast<float>(std::round(mean)), factor);
}

// The same three changes for floats, and for any number of bands.

tk::Tensor blend_bands(const tk::Tensor& image, const tk::Tensor& base, double factor) {
  return clamp(image * factor + base * (1 - factor), 0, 255);
}

/// Bands that are not red, green and blue have no common grey, so each is its own.
tk::Tensor grey_of_bands(const tk::Tensor& image) {
  if (image.size(0) != 3) return image;
  const auto weights = tk::Tensor::from<float>({0.299F, 0.587F, 0.114F}, {3, 1, 1});
  return unsqueeze(sum(image * weights, {0}), 0);
}

tk::Tensor brightness_of_bands(const tk::Tensor& image, double factor) {
  return clamp(image * factor, 0, 255);
}

tk::Tensor contrast_of_bands(const tk::Tensor& image, double factor) {
  return blend_bands(image, reshape(mean(grey_of_bands(image), {1, 2}), {-1, 1, 1}), factor);
}

tk::Tensor saturation_of_bands(const tk::Tensor& image, double factor) {
  return blend_bands(image, grey_of_bands(image), factor);
}

struct Change {
  void (*of_rgb)(Rgb, float);
  tk::Tensor (*of_bands)(const tk::Tensor&, double);
  double spread;

  double draw(tk::Random& random) const { return random.uniform(1 - spread, 1 + spread); }
};

class ColorJitter {
 public:
  explicit ColorJitter(const tk::Setup& setup)
      : changes_{{{brightness, brightness_of_bands, setup.options["brightness"].as<double>()},
                  {contrast, contrast_of_bands, setup.options["contrast"].as<double>()},
                  {saturation, saturation_of_bands, setup.options["saturation"].as<double>()}}} {}

  void apply(tk::Record sample, const tk::Sink& emit) const {
    for (tk::Field& field : sample.fields()) {
      if (field.role != TK_ROLE_IMAGE) continue;
      if (sample.has("to_pixels"))
        throw tk::BadInput("it needs levels from 0 to 255; place it before normalize");
      field.tensor = jittered(field.tensor);
      sample.set(field);
    }
    emit(sample);
  }

 private:
  tk::Tensor jittered(const tk::Tensor& image) const {
    tk::Random random;
    auto order = changes_;
    random.shuffle(order);
    if (image.dtype() != TK_UINT8 || image.size(0) != 3) {
      if (image.rank() != 3) throw tk::BadInput("it changes only 2D images");
      tk::Tensor bands = to(image, TK_FLOAT32);
      for (const Change& change : order) bands = change.of_bands(bands, change.draw(random));
      return bands;
    }
    const auto pixels = tk::Tensor::create<uint8_t>(image.shape());
    std::copy_n(image.values<uint8_t>().data(), pixels.size(), pixels.data());
    for (const Change& change : order)
      change.of_rgb({pixels.data(), pixels.size() / 3}, static_cast<float>(change.draw(random)));
    return pixels.tensor();
  }

  std::array<Change, 3> changes_;
};

}  // namespace

TK_PLUGIN(tk::transform<ColorJitter>("color_jitter"))
