#include "common/images/vectorized.hpp"
#include "toolkit/sdk.hpp"

namespace {

TK_VECTORIZED void normalize_plane(std::span<const uint8_t> pixels, float factor, float offset,
                                   float* result) {
  for (const uint8_t pixel : pixels) *result++ = (static_cast<float>(pixel) - offset) / factor;
}

/// In one pass, where operations would take three.
tk::Tensor normalize_bytes(const tk::Tensor& image, const std::vector<float>& to_pixels) {
  const auto pixels = image.values<uint8_t>();
  const auto result = tk::Tensor::create<float>(image.shape());
  const size_t plane = pixels.size() / (to_pixels.size() / 2);
  for (size_t channel = 0; 2 * channel < to_pixels.size(); ++channel) {
    normalize_plane(pixels.subspan(channel * plane, plane), to_pixels[2 * channel],
                    to_pixels[2 * channel + 1], result.data() + channel * plane);
  }
  return result.tensor();
}

class Normalize {
 public:
  explicit Normalize(const tk::Setup& setup) {
    const auto mean = setup.options["mean"].list<float>();
    const auto deviation = setup.options["std"].list<float>();
    const auto scale = setup.options["scale"].as<float>();
    if (mean.size() != deviation.size()) throw tk::BadInput("mean and std must be equally long");
    for (size_t channel = 0; channel < mean.size(); ++channel) {
      to_pixels_.push_back(deviation[channel] * scale);
      to_pixels_.push_back(mean[channel] * scale);
    }
  }

  void apply(tk::Record sample, const tk::Sink& emit) const {
    std::vector<float> undo = to_pixels_;
    for (tk::Field& field : sample.fields()) {
      if (field.role != TK_ROLE_IMAGE) continue;
      undo = to_pixels(field.tensor.size(0));
      field.tensor = field.tensor.dtype() == TK_UINT8 ? normalize_bytes(field.tensor, undo)
                                                      : normalized(field.tensor, 0);
      sample.set(field);
    }
    sample.set("to_pixels", tk::Tensor::from(undo, {std::ssize(undo) / 2, 2}));
    emit(sample);
  }

  void apply_graph(const tk::Record& batch, tk::Record& outputs) const {
    for (tk::Field& field : batch.fields()) {
      if (field.role != TK_ROLE_IMAGE) continue;
      field.tensor = normalized(field.tensor, 1);
      outputs.set(field);
    }
  }

 private:
  /// Other bands take the three colours' values in turn, as they take their pretrained filters.
  std::vector<float> to_pixels(int64_t channels) const {
    const int64_t given = std::ssize(to_pixels_) / 2;
    if (given != channels && given != 1 && given != 3)
      throw tk::BadInput("mean has ", given, " values, but the image has ", channels, " channels");
    std::vector<float> all(2 * channels);
    for (size_t i = 0; i < all.size(); ++i) all[i] = to_pixels_[i % to_pixels_.size()];
    return all;
  }

  tk::Tensor normalized(const tk::Tensor& image, int64_t channel_axis) const {
    const int64_t channels = image.size(channel_axis);
    tk::Shape per_channel(image.rank(), 1);
    per_channel[channel_axis] = channels;
    const tk::Tensor both = tk::Tensor::from(to_pixels(channels), {channels, 2});
    const auto column = [&](int64_t i) { return reshape(slice(both, 1, i, i + 1), per_channel); };
    return (to(image, TK_FLOAT32) - column(1)) / column(0);
  }

  std::vector<float> to_pixels_;  ///< For each channel, the factor and the offset that undo this.
};

}  // namespace

TK_PLUGIN(tk::transform<Normalize>("normalize"))
