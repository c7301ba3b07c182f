#include "trunk.hpp"

namespace rfdetr {
namespace {

using tk::Tensor;

/// Keys' cubic, with a = -0.5.
double cubic(double distance) {
  const double x = std::abs(distance);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

/// The matrix [to, from] of PyTorch's antialiased bicubic resizing along one axis.
Tensor bicubic_matrix(int64_t from, int64_t to) {
  const double ratio = static_cast<double>(from) / static_cast<double>(to);
  const auto matrix = Tensor::create<float>({to, from});
  for (int64_t i = 0; i < to; ++i) {
    const auto weight = [&](int64_t j) {
      return cubic((static_cast<double>(j) + 0.5 - (static_cast<double>(i) + 0.5) * ratio) /
                   std::max(ratio, 1.0));
    };
    double total = 0;
    for (int64_t j = 0; j < from; ++j) total += weight(j);
    for (int64_t j = 0; j < from; ++j) matrix[i * from + j] = static_cast<float>(weight(j) / total);
  }
  return matrix.tensor();
}

}  // namespace

Trunk::Trunk(const tk::Scope& s, const common::RfdetrShape& shape, int64_t channels)
    : width_(shape.at("trunk_width")[0]),
      patch_(shape.at("patch")[0]),
      windows_(shape.at("windows")[0]),
      table_(shape.at("table")[0]),
      stages_(shape.at("stages")),
      embed_(s / "embeddings.patch_embeddings.projection", channels, width_,
             {.kernel = patch_, .stride = patch_, .padding = 0, .bias = true}),
      class_token_(s.declare("embeddings.cls_token", {1, 1, width_},
                             tk::Init::truncated_normal(0.02), TK_STATE_NO_DECAY)),
      positions_(s.declare("embeddings.position_embeddings", {1, 1 + table_ * table_, width_},
                           tk::Init::truncated_normal(0.02), TK_STATE_NO_DECAY)),
      norm_(s / "layernorm", width_, 1e-6) {
  if (std::ranges::adjacent_find(stages_, std::greater_equal()) != stages_.end())
    throw tk::BadInput("each of the stages must come after the one before");
  const common::VitLayerOptions options{
      .width = width_, .heads = shape.at("trunk_heads")[0], .layer_scale = 1};
  for (int64_t i = 0; i < stages_.back(); ++i)
    layers_.emplace_back(s / "encoder.layer" / i, options);
}

Tensor Trunk::positions(int64_t height, int64_t width) const {
  Tensor grid = (*positions_).slice(1, 1, 1 + table_ * table_).reshape({table_, -1});
  if (height != table_) grid = bicubic_matrix(table_, height).matmul(grid);
  grid = grid.reshape({height, table_, width_});
  return width == table_ ? grid : bicubic_matrix(table_, width).matmul(grid);
}

Tensor Trunk::operator()(Tensor image) const {
  // The patches along a window's side.
  const auto patches = [&](int64_t side) {
    return std::max<int64_t>((side + patch_ * windows_ / 2) / (patch_ * windows_), 1);
  };
  const int64_t rows = patches(image.size(2));
  const int64_t columns = patches(image.size(3));
  const int64_t height = rows * windows_;
  const int64_t width = columns * windows_;
  if (image.size(2) != height * patch_ || image.size(3) != width * patch_)
    image = upsample_bilinear2d(image, {height * patch_, width * patch_}, false);

  Tensor x = embed_(image).permute({0, 2, 3, 1}) + positions(height, width).to(TK_FLOAT32);
  if (windows_ > 1) x = x.reshape({-1, rows, windows_, columns * width_}).transpose(1, 2);
  x = x.reshape({-1, rows * columns, width_});  // [B * windows^2, N, C]
  const Tensor class_token = *class_token_ + (*positions_).slice(1, 0, 1);
  x = tk::cat({class_token.expand({x.size(0), -1, -1}), x}, 1);

  std::vector<Tensor> maps;
  for (int64_t i = 0; i < std::ssize(layers_); ++i) {
    // The layer after a stage sees the whole image.
    x = layers_[i](x, std::ranges::binary_search(stages_, i) ? windows_ * windows_ : 1);
    if (std::ranges::binary_search(stages_, i + 1))
      maps.push_back(norm_(x).slice(1, 1, 1 + rows * columns));
  }
  x = cat(maps, 2);
  if (windows_ > 1) x = x.reshape({-1, windows_, rows, columns * channels()}).transpose(1, 2);
  return x.reshape({-1, height, width, channels()});
}

}  // namespace rfdetr
