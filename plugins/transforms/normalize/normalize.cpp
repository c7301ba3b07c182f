#include "common/vectorized.hpp"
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
    for (tk::Field& field : sample.fields()) {
      if (field.role != TK_ROLE_IMAGE) continue;
      const bool bytes = field.tensor.dtype() == TK_UINT8 && field.tensor.size(0) == channels();
      field.tensor =
          bytes ? normalize_bytes(field.tensor, to_pixels_) : normalized(field.tensor, 0);
      sample.set(field);
    }
    sample.set("to_pixels", to_pixels());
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
  int64_t channels() const { return std::ssize(to_pixels_) / 2; }
  tk::Tensor to_pixels() const { return tk::Tensor::from(to_pixels_, {channels(), 2}); }

  tk::Tensor normalized(const tk::Tensor& image, int64_t channel_axis) const {
    if (image.size(channel_axis) != channels()) {
      throw tk::BadInput("mean has ", channels(), " values, but the image has ",
                         image.size(channel_axis), " channels");
    }
    tk::Shape per_channel(image.rank(), 1);
    per_channel[channel_axis] = channels();
    const auto column = [&, both = to_pixels()](int64_t i) {
      return reshape(slice(both, 1, i, i + 1), per_channel);
    };
    return (to(image, TK_FLOAT32) - column(1)) / column(0);
  }

  std::vector<float> to_pixels_;  ///< For each channel, the factor and the offset that undo this.
};

}  // namespace

TK_PLUGIN(tk::transform<Normalize>("normalize"))
