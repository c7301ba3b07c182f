#include "common/volumes/regrid.hpp"
#include "toolkit/sdk.hpp"
#include "toolkit/sdk/geometry.hpp"

namespace {

class Pad {
 public:
  explicit Pad(const tk::Setup& setup) : multiple_(common::size_multiple(setup.description)) {
    if (setup.options["multiple"]) multiple_.fill(setup.options["multiple"].as<int64_t>());
  }

  void apply(tk::Record sample, const tk::Sink& emit) const {
    common::Extent extent = common::extent_of(common::image_of(sample));
    for (size_t i = 0; i < 3; ++i) extent[i] = common::round_up(extent[i], multiple_[i]);
    common::pad_to(sample, extent);
    // The largest of several multiples is one too, so samples of any sizes can share a batch.
    for (tk::Field& field : sample.fields()) {
      if (tk::is_dense(field) && field.batching == TK_BATCH_STACK) field.batching = TK_BATCH_PAD;
      sample.set(field);
    }
    emit(sample);
  }

  void apply_graph(const tk::Record& batch, tk::Record& outputs) const {
    for (tk::Field& field : batch.fields()) {
      if (!tk::is_dense(field)) continue;
      tk::Shape amounts;
      for (int64_t axis = field.tensor.rank() - 1; axis > 1; --axis) {
        const int64_t extra = extra_for(field.tensor.shape(), axis);
        amounts.insert(amounts.end(), {extra / 2, extra - extra / 2});
      }
      field.tensor = pad(field.tensor, amounts);
      outputs.set(field);
    }
  }

  void restore_graph(const tk::Record& batch, tk::Record& predictions) const {
    const tk::Shape image = common::image_of(batch).shape();
    tk::Shape padded(image.begin() + 2, image.end());
    for (int64_t axis = 2; axis < std::ssize(image); ++axis)
      padded[axis - 2] += extra_for(image, axis);
    const bool unpadded = std::ranges::equal(padded, std::span(image).subspan(2));
    for (tk::Field& field : predictions.fields()) {
      const tk::Shape shape = field.tensor.shape();
      if (shape.size() != image.size() ||
          !std::ranges::equal(padded, std::span(shape).subspan(2))) {
        if (unpadded) continue;
        throw tk::BadInput("'", field.name, "' has not the image's size, so it cannot be cropped");
      }
      for (int64_t axis = 2; axis < std::ssize(image); ++axis) {
        const int64_t start = extra_for(image, axis) / 2;
        field.tensor = slice(field.tensor, axis, start, start + image[axis]);
      }
      predictions.set(field);
    }
  }

 private:
  int64_t extra_for(const tk::Shape& shape, int64_t axis) const {
    return common::round_up(shape[axis], multiple_.at(shape.size() - 1 - axis)) - shape[axis];
  }

  common::Extent multiple_;
};

}  // namespace

TK_PLUGIN(tk::transform<Pad>("pad"))
