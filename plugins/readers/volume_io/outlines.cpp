#include "outlines.hpp"

namespace volume_io {
namespace {

constexpr double kInset = 0.02;
/// How far from a pixel's left edge a keyhole runs, which is clear of centres and of corners.
constexpr double kKeyholeOffset = 0.25;

/// Walks along the edges between pixels with the region on its right, where y points down. Here
/// pixel (x, y) spans from corner (x, y) to corner (x + 1, y + 1).
class Tracer {
 public:
  Tracer(const std::vector<uint8_t>& pixels, int64_t width)
      : pixels_(pixels),
        width_(width),
        height_(std::ssize(pixels) / width),
        edge_nodes_(pixels.size() + width, kNone) {}

  std::vector<Outline> outlines() {
    std::vector<int32_t> starts;
    // The first edge that is met of a region has it below, and the first of a hole has it above.
    for (int64_t y = 0; y < height_; ++y) {
      for (int64_t x = 0; x < width_; ++x) {
        if (is_inside(x, y) == is_inside(x, y - 1) || node_above(x, y) != kNone) continue;
        if (is_inside(x, y)) {
          trace(x, y, 1);
          starts.push_back(node_above(x, y));
        } else {
          trace(x + 1, y, -1);
          cut_keyhole(x, y);
        }
      }
    }
    std::vector<Outline> all;
    for (const int32_t start : starts) {
      Outline& outline = all.emplace_back();
      int32_t at = start;
      do {
        if (nodes_[at].is_corner) outline.push_back({nodes_[at].x - 0.5, nodes_[at].y - 0.5});
        at = nodes_[at].next;
      } while (at != start);
    }
    return all;
  }

 private:
  static constexpr int32_t kNone = -1;

  /// Each horizontal edge has a node, which becomes a corner only if a keyhole ends there.
  struct Node {
    double x;
    double y;
    bool is_corner;
    int32_t next;
  };

  bool is_inside(int64_t x, int64_t y) const {
    return x >= 0 && x < width_ && y >= 0 && y < height_ && pixels_[y * width_ + x] != 0;
  }
  int32_t& node_above(int64_t x, int64_t y) { return edge_nodes_[y * width_ + x]; }

  int32_t append(double x, double y, bool is_corner) {
    const auto index = static_cast<int32_t>(nodes_.size());
    nodes_.push_back({x, y, is_corner, index + 1});
    return index;
  }

  /// From a corner, to the right or to the left, until it is back there.
  void trace(int64_t start_x, int64_t start_y, int start_dx) {
    const auto first = static_cast<int32_t>(nodes_.size());
    int64_t x = start_x;
    int64_t y = start_y;
    int dx = start_dx;
    int dy = 0;
    do {
      if (dy == 0) {
        const int64_t column = dx > 0 ? x : x - 1;
        node_above(column, y) = append(static_cast<double>(column) + kKeyholeOffset,
                                       static_cast<double>(y) + dx * kInset, false);
      }
      x += dx;
      y += dy;
      // The pixel ahead on the right for 1, and on the left for -1.
      const auto is_ahead = [&](int side) {
        return is_inside(dx - side * dy > 0 ? x : x - 1, dy + side * dx > 0 ? y : y - 1);
      };
      if (is_ahead(1) && !is_ahead(-1)) continue;
      const int turn = is_ahead(1) ? -1 : 1;
      const int next_dx = -turn * dy;
      const int next_dy = turn * dx;
      append(static_cast<double>(x) - (dy + next_dy) * kInset,
             static_cast<double>(y) + (dx + next_dx) * kInset, true);
      dx = next_dx;
      dy = next_dy;
    } while (x != start_x || y != start_y || dx != start_dx);
    nodes_.back().next = first;
  }

  /// From a hole's first pixel straight up to the next edge, whose polygon is traced already.
  void cut_keyhole(int64_t x, int64_t y) {
    int64_t top = y - 1;
    while (is_inside(x, top - 1)) --top;
    const std::array ends{node_above(x, top), node_above(x, y)};
    std::array<int32_t, 2> returns{};
    for (size_t i = 0; i < 2; ++i) {
      nodes_[ends[i]].is_corner = true;
      const Node copy = nodes_[ends[i]];
      returns[i] = static_cast<int32_t>(nodes_.size());
      nodes_.push_back(copy);
    }
    nodes_[ends[0]].next = returns[1];
    nodes_[ends[1]].next = returns[0];
  }

  const std::vector<uint8_t>& pixels_;
  int64_t width_;
  int64_t height_;
  std::vector<int32_t> edge_nodes_;  ///< By the pixel below the edge.
  std::vector<Node> nodes_;
};

}  // namespace

std::vector<Outline> outlines_of(const std::vector<uint8_t>& pixels, int64_t width) {
  return Tracer(pixels, width).outlines();
}

}  // namespace volume_io
