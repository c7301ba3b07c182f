#include "toolkit/sdk.hpp"

namespace {

struct Invert {
  double chance;

  explicit Invert(const tk::Setup& setup) : chance(setup.options["chance"].as<double>()) {}

  /// It may emit any number of samples. One that moves pixels must move the labels too.
  void apply(tk::Record sample, const tk::Sink& emit) const {
    const tk::Tensor image = sample["image"];  // [C, H, W]
    if (image.dtype() != TK_UINT8)
      throw tk::BadInput("it takes 8-bit pixels; put it before normalize");
    if (tk::Random().chance(chance))
      sample.set("image", to(255 - image, TK_UINT8), TK_ROLE_IMAGE, TK_BATCH_STACK);
    emit(sample);
  }
};

}  // namespace

TK_PLUGIN(tk::transform<Invert>("my_plugin"))
