#include "mask_terms.hpp"

namespace rfdetr_loss {
namespace {

using tk::Tensor;

constexpr double kMaskWeight = 5;
constexpr int64_t kCellsForAPoint = 16;
/// Along each side of the window around a box.
constexpr int64_t kWindowPoints = 20;

/// In shares of the image.
struct Point {
  double x, y;
};

Point draw_point() {
  const uint64_t bits = tk::ContextBits()();
  const auto share = [](uint64_t part) {
    return (static_cast<double>(part % 65536) + 0.5) / 65536;
  };
  return {share(bits), share(bits >> 16)};
}

float label_at(Point point, const tk::ObjectMask& mask, tk::Size frame) {
  return mask.contains(static_cast<int64_t>(point.x * static_cast<double>(frame.width)),
                       static_cast<int64_t>(point.y * static_cast<double>(frame.height)))
             ? 1
             : 0;
}

/// Places at which maps [N, C, h, w] are sampled, with their edges repeated.
class Grid {
 public:
  explicit Grid(const Tensor& maps)
      : maps_(maps),
        reach_{1 - 1 / static_cast<double>(maps.size(3)),
               1 - 1 / static_cast<double>(maps.size(2))} {}

  void add(Point point) {
    places_.push_back(static_cast<float>(std::clamp(2 * point.x - 1, -reach_.x, reach_.x)));
    places_.push_back(static_cast<float>(std::clamp(2 * point.y - 1, -reach_.y, reach_.y)));
  }
  /// [N, 1, P, 2], if the points were added for each of `count` maps in turn.
  Tensor places(int64_t count) const {
    const Tensor all = Tensor::from(places_, {count, 1, std::ssize(places_) / 2 / count, 2});
    return all.expand({maps_.size(0), -1, -1, -1});
  }

 private:
  Tensor maps_;
  Point reach_;
  std::vector<float> places_;
};

Tensor softplus(const Tensor& x) { return -log_sigmoid(-x); }

/// Queries [..., N, C] or [..., N, C + 1] times features [..., C, P].
Tensor product(const Tensor& queries, const Tensor& features) {
  const int64_t channels = features.size(-2);
  if (queries.size(-1) == channels) return queries.matmul(features);
  return queries.slice(-1, 0, channels).matmul(features) +
         queries.slice(-1, channels, channels + 1);
}

/// The cells along one axis that reach a little beyond an object's pixels.
std::pair<int64_t, int64_t> cells_around(double low, double high, int64_t pixels, int64_t cells) {
  const double scale = static_cast<double>(cells) / static_cast<double>(pixels);
  const double margin = 1 + 0.1 * (high - low) * scale;
  const auto first = std::clamp<int64_t>(std::llround(low * scale - margin), 0, cells - 1);
  return {first, std::clamp<int64_t>(std::llround(high * scale + margin), first + 1, cells)};
}

}  // namespace

MaskTerms::MaskTerms(const tk::Record& outputs, const tk::Record& batch) {
  if (outputs.has("layer_mask_queries")) {
    const Tensor all = outputs["layer_mask_queries"];
    for (const Tensor& set : all.chunk(all.size(1), 1)) {
      features_.push_back(outputs[tk::concat("layer_mask_features.", queries_.size())]);
      queries_.push_back(set.squeeze(1));
    }
  } else {
    queries_ = {outputs["mask_queries"]};
    features_ = {outputs["mask_features"]};
  }
  entropy_ = dice_ = sum(queries_[0].slice(1, 0, 0));
  if (!batch.has("target_masks")) {
    throw tk::BadInput(
        "the model gives masks, and the batch has none; set codec.use=query_masks, or "
        "model.masks=false");
  }
  const auto objects = batch["target_labels.counts"].values<int64_t>();
  const auto runs = batch["target_masks.counts"].values<int64_t>();
  const auto sizes = batch["target_mask_size"].values<int64_t>();
  const auto all = batch["target_masks"].values<int32_t>();
  for (int64_t image = 0, first = 0; image < std::ssize(objects); first += runs[image++]) {
    std::vector<tk::ObjectMask>& masks = truths_.emplace_back(objects[image]);
    for (int64_t i = 4 * first; i < 4 * (first + runs[image]); i += 4)
      masks.at(all[i]).add({all[i + 1], all[i + 2], all[i + 3]});
    frames_.push_back({sizes[2 * image], sizes[2 * image + 1]});
  }
}

Tensor MaskTerms::costs() const {
  const int64_t images = std::ssize(truths_);
  const int64_t most =
      std::ssize(*std::ranges::max_element(truths_, {}, &std::vector<tk::ObjectMask>::size));
  const int64_t count =
      std::max<int64_t>(features_[0].size(2) * features_[0].size(3) / kCellsForAPoint, 1);
  std::vector<Tensor> sets;
  for (size_t set = 0; set < queries_.size(); ++set) {
    std::vector<Point> points(count);
    Grid grid(features_[set]);
    for (Point& point : points) grid.add(point = draw_point());
    const auto labels = Tensor::create<float>({images, most, count});
    const auto weights = Tensor::create<float>({images, most, 1});
    for (int64_t image = 0; image < images; ++image) {
      int64_t row = image * most;
      for (const tk::ObjectMask& mask : truths_[image]) {
        for (int64_t i = 0; i < count; ++i)
          labels[row * count + i] = label_at(points[i], mask, frames_[image]);
        weights[row++] = mask.empty() ? 0 : kMaskWeight;
      }
    }
    const Tensor sampled = grid_sample(features_[set].detach(), grid.places(1)).squeeze(2);
    const Tensor logits = product(queries_[set].detach(), sampled).transpose(1, 2);  // [B, P, N]
    const Tensor chances = sigmoid(logits);
    const Tensor& wanted = labels.tensor();
    const Tensor entropy = (softplus(logits).sum({1}).unsqueeze(1) - wanted.matmul(logits)) / count;
    const Tensor overlap = (2 * wanted.matmul(chances) + 1) /
                           (chances.sum({1}).unsqueeze(1) + wanted.sum({2}).unsqueeze(2) + 1);
    sets.push_back((entropy + 1 - overlap) * weights.tensor());
  }
  return stack(sets, 1);
}

Tensor MaskTerms::logits_of(int64_t set, const std::vector<Match>& matches) const {
  const Tensor& features = features_[set];
  const std::vector<Tensor> queries = queries_[set].chunk(truths_.size(), 0);
  const std::vector<Tensor> cells =
      features.permute({0, 2, 3, 1}).flatten(1, 2).chunk(truths_.size(), 0);
  std::vector<std::vector<int64_t>> rows(truths_.size());
  for (const Match& match : matches) rows[match.image].push_back(match.query);
  std::vector<Tensor> logits;
  for (size_t image = 0; image < rows.size(); ++image) {
    if (rows[image].empty()) continue;
    logits.push_back(product(index_select(queries[image].squeeze(0), 0, Tensor::from(rows[image])),
                             cells[image].squeeze(0).transpose(0, 1)));
  }
  return cat(logits, 0).reshape({-1, 1, features.size(2), features.size(3)});
}

void MaskTerms::add(int64_t set, std::vector<Match> matches, bool around_boxes) {
  std::erase_if(matches, [&](const Match& match) { return truth(match).empty(); });
  if (matches.empty()) return;
  const Tensor logits = logits_of(set, matches);
  around_boxes ? add_around_boxes(logits, matches) : add_where_uncertain(logits, matches);
}

void MaskTerms::add_where_uncertain(const Tensor& logits, const std::vector<Match>& matches) {
  const int64_t masks = std::ssize(matches);
  const int64_t count = std::max(logits.size(2), logits.size(2) * logits.size(3) / kCellsForAPoint);
  const int64_t uncertain = 3 * count / 4;
  const int64_t candidates = 3 * count;
  const int64_t drawn = candidates + count - uncertain;
  Grid grid(logits);
  std::vector<float> labels;
  labels.reserve(masks * drawn);
  for (const Match& match : matches) {
    for (int64_t i = 0; i < drawn; ++i) {
      const Point point = draw_point();
      grid.add(point);
      labels.push_back(label_at(point, truth(match), frames_[match.image]));
    }
  }
  const Tensor places = grid.places(masks);
  const Tensor tried = grid_sample(logits.detach(), places.slice(2, 0, candidates)).flatten(1);
  const Tensor chosen = (-abs(tried)).topk(uncertain, 1)[1];
  // From [masks, drawn, K], the chosen candidates and all the points after the candidates.
  const auto kept = [&](const Tensor& all) {
    return tk::cat({all.gather(1, chosen.unsqueeze(2).expand({-1, -1, all.size(2)})),
                    all.slice(1, candidates, drawn)},
                   1);
  };
  const Tensor found = grid_sample(logits, kept(places.squeeze(1)).unsqueeze(1)).flatten(1);
  const Tensor wanted = kept(Tensor::from(labels, {masks, drawn, 1})).squeeze(2);
  const Tensor chances = sigmoid(found);
  entropy_ = entropy_ + sum(softplus(found) - found * wanted) / count;
  dice_ =
      dice_ + sum(1 - (2 * (chances * wanted).sum({1}) + 1) / ((chances + wanted).sum({1}) + 1));
}

void MaskTerms::add_around_boxes(const Tensor& logits, const std::vector<Match>& matches) {
  const int64_t masks = std::ssize(matches);
  const int64_t height = logits.size(2);
  const int64_t width = logits.size(3);
  const auto in_rows = Tensor::create<float>({masks, 1, height, 1});
  const auto in_columns = Tensor::create<float>({masks, 1, 1, width});
  Grid grid(logits);
  std::vector<float> labels;
  std::vector<float> window_cells;
  for (int64_t i = 0; i < masks; ++i) {
    const tk::Size frame = frames_[matches[i].image];
    const tk::Box box = truth(matches[i]).bounds();
    const auto [x0, x1] = cells_around(box.x0, box.x1, frame.width, width);
    const auto [y0, y1] = cells_around(box.y0, box.y1, frame.height, height);
    std::ranges::fill(in_columns.subspan(i * width + x0, x1 - x0), 1);
    std::ranges::fill(in_rows.subspan(i * height + y0, y1 - y0), 1);
    window_cells.push_back(static_cast<float>((x1 - x0) * (y1 - y0)));
    // One point somewhere in each square of a grid over the window.
    const auto share = [](int64_t first, int64_t last, int64_t square, double part, int64_t cells) {
      const double along = (static_cast<double>(square) + part) / kWindowPoints;
      return std::lerp(first, last, along) / static_cast<double>(cells);
    };
    for (int64_t square = 0; square < kWindowPoints * kWindowPoints; ++square) {
      const Point within = draw_point();
      const Point point{share(x0, x1, square % kWindowPoints, within.x, width),
                        share(y0, y1, square / kWindowPoints, within.y, height)};
      grid.add(point);
      labels.push_back(label_at(point, truth(matches[i]), frame));
    }
  }
  const Tensor found = grid_sample(logits, grid.places(masks)).flatten(1);
  const Tensor wanted = Tensor::from(labels, found.shape());
  const Tensor chances = sigmoid(found);
  const Tensor cells = Tensor::from(window_cells);
  const Tensor outside = (logits - in_rows.tensor() * 1e4 * in_columns.tensor()).flatten(1);
  // A cell outside weighs less than one in the window, and more than in a mean over the image.
  entropy_ = entropy_ + sum((softplus(found) - found * wanted).mean({1}) +
                            softplus(outside).sum({1}) / sqrt(cells * (height * width)));
  // The areas are in windows, and smoothed by one point.
  const double point = 1.0 / (kWindowPoints * kWindowPoints);
  const Tensor both = (chances + wanted).mean({1}) + sigmoid(outside).sum({1}) / cells;
  dice_ = dice_ + sum(1 - (2 * (chances * wanted).mean({1}) + point) / (both + point));
}

void MaskTerms::set_terms(tk::Record& sums) const {
  sums.set("mask", kMaskWeight * entropy_);
  sums.set("dice", kMaskWeight * dice_);
}

}  // namespace rfdetr_loss
