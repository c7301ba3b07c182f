#pragma once

#include "encoder.hpp"

namespace dfine {

/// The encoder's maps as one list of cells.
struct Memory {
  tk::Tensor cells;  ///< [B, S, C]
  tk::Shape sizes;   ///< Each map's height and width.
};

struct Queries {
  tk::Tensor content;  ///< [B, N, C]
  tk::Tensor boxes;    ///< [B, N, 4]
  tk::Tensor mask{};   ///< [N, N]: who sees whom; if empty, all see all.
};

/// In training, what each layer finds; otherwise the last. Each is [B, N, ...].
struct Findings {
  std::vector<tk::Tensor> logits, boxes, bins;
  /// The first layer's plain box, whose edges the bins move, and its scores without their quality.
  tk::Tensor first_logits, first_boxes;
};

/// Each head of a query reads a few points, which lie around the query's box.
class DeformableAttention {
 public:
  DeformableAttention(const tk::Scope& s, int64_t width, const tk::Shape& points);
  tk::Tensor operator()(const tk::Tensor& x, const tk::Tensor& boxes, const Memory& memory) const;

 private:
  tk::Shape points_;
  tk::nn::Linear offsets_, weights_;
  tk::Slot point_scales_;
};

/// Refines, layer by layer, a distribution over how far each edge of a box is to move.
class Decoder {
 public:
  /// `curvature` is the first value of the paper's c.
  Decoder(const tk::Scope& s, const common::DfineShape& shape, int64_t classes, double curvature);

  Findings operator()(const Queries& queries, const Memory& memory) const;
  /// [bins]: how far each bin moves an edge outwards, as a share of the box's side.
  tk::Tensor bin_shifts() const;

 private:
  struct Layer {
    common::AttentionBlock among_queries;
    DeformableAttention to_image;
    tk::nn::Linear gate;
    tk::nn::LayerNorm gate_norm;
    tk::nn::Layer feed_forward, classify, correct_bins, quality;
  };

  std::vector<Layer> layers_;
  tk::nn::Sequential place_, first_box_;
  tk::Slot reach_, curvature_;
};

}  // namespace dfine
