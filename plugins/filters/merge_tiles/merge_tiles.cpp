#include <array>
#include <numeric>
#include <set>

#include "common/boxes/objects.hpp"
#include "common/instances/object_masks.hpp"
#include "toolkit/sdk.hpp"

namespace {

using common::Object;
using tk::Box;

constexpr double kSameOverlap = 0.5;
/// A box is cut if it ends within this share of its tile's side from an inner edge.
constexpr double kEdgeShare = 0.01;
/// A detection gives an object its shape only if it scores this share of the object's best.
constexpr double kTrustedShare = 0.5;
/// A part shows where an object ends if it reaches within this share of a tile's side of that end.
constexpr double kEndShare = 0.05;
/// An object of which no view shows one end is more likely a part of something else.
constexpr double kFragmentDiscount = 0.5;
/// It is dropped if this share of it lies in a larger one.
constexpr double kContainedShare = 0.9;
/// The whole image is a poor view of what takes less than this share of a tile's side, so such a
/// detection counts like a fragment.
constexpr double kSmallShare = 0.8;

/// A tile, or the whole image.
struct View {
  Box window;
  std::vector<size_t> rows{};
  std::vector<size_t> neighbours{};
  std::vector<size_t>
      shaped{};  ///< The merged objects that it gave their shapes, or parts of them.
};

/// The detections of one image, grouped by the object that they show.
class Merger {
 public:
  Merger(const tk::Record& prediction, const Box& image, double tile_size)
      : image_(image),
        tile_size_(tile_size),
        objects_(common::read_objects(prediction)),
        taken_(objects_.size()) {
    for (const Box& window : to_boxes(prediction["tiles"])) {
      if (views_.empty() || views_.back().window != window) views_.push_back({window});
      views_.back().rows.push_back(view_of_.size());
      view_of_.push_back(views_.size() - 1);
    }
    discount_small_objects();
    for (size_t a = 0; a < views_.size(); ++a) {
      for (size_t b = 0; b < views_.size(); ++b) {
        if (a != b && !intersection(views_[a].window, views_[b].window).empty())
          views_[a].neighbours.push_back(b);
      }
    }
  }

  void merge(tk::Record& prediction) {
    const std::vector<tk::ObjectMask> masks = common::masks_of(prediction, std::ssize(objects_));
    std::vector<size_t> order(objects_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(),
                             [&](size_t row) { return objects_[row].score; });
    std::vector<int64_t> rows;
    std::vector<Object> merged;
    std::vector<tk::ObjectMask> merged_masks;
    for (const size_t best : order) {
      if (taken_[best]) continue;
      const std::vector<size_t> parts = parts_of(group_around(best));
      Object& object = merged.emplace_back(objects_[parts[0]]);
      std::vector<tk::Run> runs;
      for (const size_t part : parts) {
        const Box& box = objects_[part].box;
        object.box = {std::min(object.box.x0, box.x0), std::min(object.box.y0, box.y0),
                      std::max(object.box.x1, box.x1), std::max(object.box.y1, box.y1)};
        views_[view_of_[part]].shaped.push_back(rows.size());
        runs.insert(runs.end(), masks[part].runs.begin(), masks[part].runs.end());
      }
      object.score =
          objects_[best].score * (show_all_ends(parts, object.box) ? 1 : kFragmentDiscount);
      merged_masks.push_back(tk::ObjectMask::united(std::move(runs)));
      rows.push_back(static_cast<int64_t>(parts[0]));
    }
    tk::keep_objects(prediction, rows);
    common::write_detections(prediction, merged);
    if (prediction.has("masks")) common::write_masks(prediction, merged_masks);
    std::vector<int64_t> kept;
    for (int64_t i = 0; i < std::ssize(merged); ++i) {
      if (!is_cut(rows[i]) || !lies_in_another(merged[i], views_[view_of_[rows[i]]], merged))
        kept.push_back(i);
    }
    tk::keep_objects(prediction, kept);
  }

 private:
  void discount_small_objects() {
    const auto side_of = [](const Box& box) { return std::max(box.width(), box.height()); };
    for (size_t row = 0; row < objects_.size(); ++row) {
      if (views_[view_of_[row]].window == image_ &&
          side_of(objects_[row].box) < kSmallShare * tile_size_)
        objects_[row].score *= kFragmentDiscount;
    }
  }

  /// For the left, the top, the right and the bottom.
  std::array<bool, 4> cut_sides(size_t row) const {
    const Box& window = views_[view_of_[row]].window;
    const Box& box = objects_[row].box;
    const double margin = kEdgeShare * std::max(window.width(), window.height());
    return {window.x0 > image_.x0 && box.x0<window.x0 + margin, window.y0> image_.y0 &&
                box.y0 < window.y0 + margin,
            window.x1 < image_.x1 && box.x1 > window.x1 - margin,
            window.y1 < image_.y1 && box.y1 > window.y1 - margin};
  }

  bool is_cut(size_t row) const { return cut_sides(row) != std::array<bool, 4>{}; }

  bool show_all_ends(const std::vector<size_t>& parts, const Box& whole) const {
    std::set<size_t> shown;
    for (const size_t part : parts) {
      const Box& box = objects_[part].box;
      const std::array gaps{box.x0 - whole.x0, box.y0 - whole.y0, whole.x1 - box.x1,
                            whole.y1 - box.y1};
      for (size_t side = 0; side < gaps.size(); ++side) {
        if (!cut_sides(part)[side] && gaps[side] <= kEndShare * tile_size_) shown.insert(side);
      }
    }
    return shown.size() == 4;
  }

  /// The free detection of another view that agrees best with this one, where both views show the
  /// image. So a part matches its whole, and a small object does not match one that it lies in.
  std::optional<size_t> partner_in(const View& view, size_t row) const {
    const Box shared = intersection(view.window, views_[view_of_[row]].window);
    const Box own = intersection(objects_[row].box, shared);
    std::optional<size_t> partner;
    if (own.empty()) return partner;
    for (const size_t other : view.rows) {
      if (taken_[other] || objects_[other].label != objects_[row].label) continue;
      if (iou(own, intersection(objects_[other].box, shared)) > kSameOverlap &&
          (!partner || objects_[other].score > objects_[*partner].score))
        partner = other;
    }
    return partner;
  }

  /// What a tile shows of a round or slanted object need not fill that part of its box.
  bool lies_in_another(const Object& fragment, const View& view,
                       const std::vector<Object>& merged) const {
    return std::ranges::any_of(view.neighbours, [&](size_t neighbour) {
      return std::ranges::any_of(views_[neighbour].shaped, [&](size_t index) {
        const Object& other = merged[index];
        return other.label == fragment.label && other.score >= fragment.score &&
               other.box.area() > fragment.box.area() &&
               intersection(other.box, fragment.box).area() >=
                   kContainedShare * fragment.box.area();
      });
    });
  }

  bool is_trusted(size_t row, size_t best) const {
    return objects_[row].score >= kTrustedShare * objects_[best].score;
  }

  /// With at most one detection of each view, since a view finds each object once.
  std::vector<size_t> group_around(size_t best) {
    std::vector<size_t> group{best};
    std::set<size_t> used{view_of_[best]};
    taken_[best] = true;
    for (size_t i = 0; i < group.size(); ++i) {
      if (!is_trusted(group[i], best)) continue;
      for (const size_t view : views_[view_of_[group[i]]].neighbours) {
        const std::optional<size_t> partner =
            used.contains(view) ? std::nullopt : partner_in(views_[view], group[i]);
        if (!partner) continue;
        group.push_back(*partner);
        used.insert(view);
        taken_[*partner] = true;
      }
    }
    return group;
  }

  /// The best detection that shows all of the object; or else all that show parts.
  std::vector<size_t> parts_of(std::vector<size_t> group) const {
    std::erase_if(group, [&, best = group[0]](size_t row) { return !is_trusted(row, best); });
    std::ranges::stable_sort(group, std::greater(),
                             [&](size_t row) { return objects_[row].score; });
    const auto whole = std::ranges::find_if(group, [&](size_t row) { return !is_cut(row); });
    return whole == group.end() ? group : std::vector{*whole};
  }

  Box image_;
  double tile_size_;
  std::vector<Object> objects_;
  std::vector<bool> taken_;
  std::vector<View> views_;
  std::vector<size_t> view_of_;
};

class MergeTiles {
 public:
  explicit MergeTiles(const tk::Setup& setup)
      : tile_size_(setup.options["tile_size"].as<double>()) {}

  void apply(const tk::Record& source, tk::Record& prediction) const {
    if (!prediction.has("tiles")) return;
    const tk::Size size = tk::image_size(source);
    Merger merger(prediction, common::whole_image(size), tile_size_);
    prediction.erase("tiles");
    merger.merge(prediction);
  }

 private:
  double tile_size_;
};

}  // namespace

TK_PLUGIN(tk::filter<MergeTiles>("merge_tiles"))
