#include "toolkit/sdk.hpp"

namespace {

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
    const int64_t channels = std::ssize(to_pixels_) / 2;
    const tk::Tensor to_pixels = tk::Tensor::from(to_pixels_, {channels, 2});
    for (tk::Field& field : sample.fields()) {
      if (field.role != TK_ROLE_IMAGE) continue;
      if (field.tensor.size(0) != channels) {
        throw tk::BadInput("mean has ", channels, " values, but the image has ",
                           field.tensor.size(0), " channels");
      }
      tk::Shape per_channel(field.tensor.rank(), 1);
      per_channel[0] = channels;
      const auto column = [&](int64_t i) {
        return reshape(slice(to_pixels, 1, i, i + 1), per_channel);
      };
      field.tensor = (to(field.tensor, TK_FLOAT32) - column(1)) / column(0);
      sample.set(field);
    }
    sample.set("to_pixels", to_pixels);
    emit(sample);
  }

 private:
  std::vector<float> to_pixels_;  ///< For each channel, the factor and the offset that undo this.
};

}  // namespace

TK_PLUGIN(tk::transform<Normalize>("normalize"))
