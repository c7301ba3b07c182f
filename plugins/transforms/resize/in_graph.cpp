#include "in_graph.hpp"

#include <numeric>

#include "common/images/letterbox.hpp"
#include "common/volumes/regrid.hpp"

namespace {

using tk::Tensor;

Tensor floats_to(int64_t count) {
  std::vector<float> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0.0F);
  return Tensor::from(numbers);
}

Tensor rounded_down(const Tensor& x) { return floor_divide(x, 1); }

/// An image's sizes as tensors of the graph, so that what is made of them follows each input.
class Sizes {
 public:
  Sizes(const Tensor& images, const GraphResizing& resizing) {
    if (images.rank() != 4) throw tk::BadInput("a graph can resize only 2D images");
    static const tk::Operation shape_of("aten::_shape_as_tensor");
    static const tk::Operation divide("aten::div.Tensor_mode");
    const auto [height, width] = resizing.frame;
    const Tensor source = shape_of(images).slice(0, 2, 4);
    source_ = source.to(TK_FLOAT32);
    fitted_ = Tensor::from<int64_t>({height, width});
    if (!resizing.letterbox) return;
    const Tensor filling = divide(source * Tensor::from<int64_t>({width, height}),
                                  index_select(source, 0, Tensor::from<int64_t>({1, 0})), "floor");
    fitted_ = maximum(minimum(filling, fitted_), Tensor::from<int64_t>({1}));
  }

  /// The part of the frame that the image fills: int64 [2].
  const Tensor& fitted() const { return fitted_; }
  /// Each is a float32 [1], for the axis 2 or 3.
  Tensor fitted(int64_t axis) const { return fitted_.to(TK_FLOAT32).slice(0, axis - 2, axis - 1); }
  Tensor source(int64_t axis) const { return source_.slice(0, axis - 2, axis - 1); }

  /// A one for every `step` of `count`, which is a size of the image.
  Tensor ones(int64_t count, int64_t step = 1) const {
    static const tk::Operation every("aten::slice.Tensor");
    return every((source(2) * 0 + 1).expand({count}), 0, std::nullopt, std::nullopt, step);
  }

 private:
  Tensor source_, fitted_;
};

/// A triangular filter along the rows.
struct Filter {
  Tensor rows;                                ///< [1]: how many the input has.
  Tensor step;                                ///< [1]: how many of them a row of the result is.
  Tensor places;                              ///< [R]: 0, 1, ... for the result's rows.
  Tensor radius = Tensor::from<float>({1});   ///< [1]
  Tensor taps = Tensor::from<float>({0, 1});  ///< [T]: 0, 1, ... up to twice the radius or more.

  /// From [B, C, rows, W] to [B, C, R, W].
  Tensor operator()(const Tensor& x) const {
    const Tensor centres = minimum((places + 0.5) * step, rows - 0.5).unsqueeze(1) - 0.5;
    const Tensor wanted = rounded_down(centres - radius) + 1 + taps;  // [R, T]
    const Tensor taken = minimum(relu(wanted), rows - 1);
    const Tensor weights =
        relu(1 - abs(wanted - centres) / radius) * eq(wanted, taken).to(TK_FLOAT32);
    const Tensor neighbours =
        index_select(x, 2, taken.to(TK_INT64).flatten())
            .reshape({x.size(0), x.size(1), places.size(0), taps.size(0), x.size(3)});
    return (neighbours * (weights / weights.sum({1}).unsqueeze(1)).unsqueeze(2)).sum({3});
  }
};

int64_t side_of(tk::Size size, int64_t axis) { return axis == 2 ? size.height : size.width; }

/// A one for each pixel that the filter along `axis` may reach to either side.
Tensor reach_of(const Tensor& images, const Sizes& sizes, const GraphResizing& resizing,
                int64_t axis) {
  const auto along = [&](int64_t own) {
    return sizes.ones(images.size(own), side_of(resizing.frame, own));
  };
  // In a letterbox, either side may decide the scale.
  return resizing.letterbox ? tk::cat({along(2), along(3)}, 0) : along(axis);
}

Tensor fitted_images(const tk::Field& field, const Sizes& sizes, const GraphResizing& resizing) {
  Tensor x = field.tensor;
  for (const int64_t axis : {3, 2}) {
    Filter filter{.rows = sizes.source(axis),
                  .step = sizes.source(axis) / sizes.fitted(axis),
                  .places = floats_to(side_of(resizing.frame, axis))};
    if (resizing.antialias) {
      const Tensor reach = reach_of(field.tensor, sizes, resizing, axis);
      filter.radius = maximum(filter.step, filter.radius);
      filter.taps = cumsum(tk::cat({reach, reach}, 0), 0) - 1;
    }
    x = filter(x.transpose(2, 3));
    // Pillow rounds between the passes too.
    if (resizing.rounds && (resizing.antialias || axis == 2)) x = rounded_down(x + 0.5);
    if (!resizing.letterbox) continue;
    x = where((filter.places - sizes.fitted(axis) < 0).unsqueeze(1), x,
              Tensor::from<float>({static_cast<float>(common::blank_of(field))}));
  }
  return x;
}

/// `maps` cover the whole frame, at any resolution.
Tensor restored_maps(Tensor maps, const Tensor& images, const Sizes& sizes,
                     const GraphResizing& resizing) {
  if (maps.rank() != 4) throw tk::BadInput("a map must be [batch, channels, height, width]");
  if (!resizing.letterbox)
    return upsample_bilinear2d(maps, {images.size(2), images.size(3)}, false);
  for (const int64_t axis : {3, 2}) {
    maps = maps.transpose(2, 3);
    const auto cells = static_cast<float>(maps.size(2));
    const auto pixels = static_cast<float>(side_of(resizing.frame, axis));
    maps = Filter{.rows = Tensor::from<float>({cells}),
                  .step = sizes.fitted(axis) / sizes.source(axis) * (cells / pixels),
                  .places = cumsum(sizes.ones(images.size(axis)), 0) - 1}(maps);
  }
  return maps;
}

}  // namespace

void GraphResizing::apply(const tk::Record& batch, tk::Record& outputs) const {
  const Sizes sizes(common::image_of(batch), *this);
  for (tk::Field& field : batch.fields()) {
    if (field.role != TK_ROLE_IMAGE) continue;
    field.tensor = fitted_images(field, sizes, *this);
    outputs.set(field);
  }
  if (letterbox) outputs.set("unpadded_size", sizes.fitted());
}

void GraphResizing::restore(const tk::Record& batch, tk::Record& predictions) const {
  const Tensor images = common::image_of(batch);
  const Sizes sizes(images, *this);
  const Tensor x = sizes.source(3) / sizes.fitted(3);
  const Tensor y = sizes.source(2) / sizes.fitted(2);
  for (tk::Field& field : predictions.fields()) {
    Tensor& tensor = field.tensor;
    if (field.role == TK_ROLE_BOXES) {
      tensor = tensor * tk::cat({x, y, x, y}, 0);
    } else if (field.role == TK_ROLE_KEYPOINTS) {
      tensor = tensor * tk::cat({x, y, Tensor::from<float>({1})}, 0);
    } else if (tk::holds_classes(field)) {
      if (tensor.size(1) != 1) throw tk::BadInput("a graph can resize masks of only one layer");
      const Tensor each = eq(tensor.to(TK_FLOAT32), floats_to(classes + 1).reshape({-1, 1, 1}));
      tensor = argmax(restored_maps(each.to(TK_FLOAT32), images, sizes, *this), 1, true)
                   .to(tensor.dtype());
    } else if (tk::is_dense(field) || field.role == TK_ROLE_OBJECT_MASKS) {
      tensor = restored_maps(tensor, images, sizes, *this);
    }
    predictions.set(field);
  }
}
