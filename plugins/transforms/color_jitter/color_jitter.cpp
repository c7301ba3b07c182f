#include <array>
#include <cmath>
#include <span>

#include "toolkit/sdk.hpp"

namespace {

/// The three planes of an 8-bit image.
struct Rgb {
  std::span<uint8_t> all;
  size_t pixels;

  float grey(size_t i) const {
    return 0.299F * static_cast<float>(all[i]) + 0.587F * static_cast<float>(all[pixels + i]) +
           0.114F * static_cast<float>(all[2 * pixels + i]);
  }
};

uint8_t blend(uint8_t value, float base, float factor) {
  const float mixed = factor * static_cast<float>(value) + (1 - factor) * base;
  return static_cast<uint8_t>(std::clamp(mixed + 0.5F, 0.0F, 255.0F));
}

void blend_all(const Rgb& image, float base, float factor) {
  std::array<uint8_t, 256> table{};
  for (size_t value = 0; value < table.size(); ++value) {
    table[value] = blend(static_cast<uint8_t>(value), base, factor);
  }
  for (uint8_t& value : image.all) value = table[value];
}

void brightness(const Rgb& image, float factor) { blend_all(image, 0, factor); }

void contrast(const Rgb& image, float factor) {
  double total = 0;
  for (size_t i = 0; i < image.pixels; ++i) total += image.grey(i);
  blend_all(image, static_cast<float>(std::round(total / static_cast<double>(image.pixels))),
            factor);
}

void saturation(const Rgb& image, float factor) {
  for (size_t i = 0; i < image.pixels; ++i) {
    const float grey = image.grey(i);
    for (size_t at = i; at < image.all.size(); at += image.pixels) {
      image.all[at] = blend(image.all[at], grey, factor);
    }
  }
}

class ColorJitter {
 public:
  explicit ColorJitter(const tk::Setup& setup)
      : changes_{{{brightness, setup.options["brightness"].as<double>()},
                  {contrast, setup.options["contrast"].as<double>()},
                  {saturation, setup.options["saturation"].as<double>()}}} {}

  void apply(tk::Record sample, const tk::Sink& emit) const {
    for (tk::Field& field : sample.fields()) {
      if (field.role != TK_ROLE_IMAGE) continue;
      if (field.tensor.dtype() != TK_UINT8 || field.tensor.size(0) != 3) {
        throw tk::BadInput("it needs an 8-bit RGB image; place it before normalize");
      }
      const auto pixels = tk::Tensor::create<uint8_t>(field.tensor.shape());
      std::ranges::copy(field.tensor.values<uint8_t>(), pixels.begin());
      tk::Random random;
      auto order = changes_;
      random.shuffle(order);
      for (const auto& [change, spread] : order) {
        change({pixels, pixels.size() / 3},
               static_cast<float>(random.uniform(1 - spread, 1 + spread)));
      }
      field.tensor = pixels.tensor();
      sample.set(field);
    }
    emit(sample);
  }

 private:
  std::array<std::pair<void (*)(const Rgb&, float), double>, 3> changes_;
};

}  // namespace

TK_PLUGIN(tk::transform<ColorJitter>("color_jitter"))
