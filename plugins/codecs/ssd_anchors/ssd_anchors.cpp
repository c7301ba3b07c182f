#include <cmath>
#include <queue>
#include <tuple>

#include "anchors.hpp"
#include "common/boxes/graph_boxes.hpp"
#include "common/boxes/objects.hpp"
#include "small_boxes.hpp"
#include "toolkit/sdk.hpp"

namespace {

using common::Object;
using tk::Box;

/// A graph's outputs have a fixed number of rows, which is this unless the user sets a limit.
constexpr size_t kGraphRows = 100;

/// The option's list, which is empty or has a value for each level.
std::vector<double> per_level(const tk::Setup& setup, const char* option, size_t levels) {
  std::vector<double> values = setup.options[option].list<double>();
  if (!values.empty() && values.size() != levels) {
    throw tk::BadInput(option, " needs ", levels, " values, one for each feature map, not ",
                       values.size());
  }
  return values;
}

ssd::Shapes shapes_of(int64_t anchors, bool octaves) {
  if (octaves) {
    if (anchors == 6) return ssd::Shapes::kOctaves;
    throw tk::BadInput("octaves needs a model with 6 anchors in each cell, not ", anchors);
  }
  if (anchors == 3) return ssd::Shapes::kSmall;
  if (anchors >= 2 && anchors % 2 == 0) return ssd::Shapes::kRatios;
  throw tk::BadInput("a cell must have 3 or an even number of anchors, not ", anchors);
}

std::vector<ssd::Grid> read_grids(const tk::Setup& setup) {
  const tk::Node levels = setup.description["anchor_grids"];
  if (levels.size() == 0) throw tk::BadInput("it needs a model that describes its anchor_grids");
  const auto scales = per_level(setup, "scales", levels.size());
  const auto steps = per_level(setup, "steps", levels.size());
  const auto smallest = setup.options["min_scale"].as<double>();
  const auto largest = setup.options["max_scale"].as<double>();
  if (smallest > largest) throw tk::BadInput("min_scale must not be above max_scale");
  const auto trained = setup.options["trained_size"].list<int64_t>();
  const int64_t unit = trained.empty() ? 0 : std::ranges::min(trained);

  std::vector<ssd::Grid> grids;
  for (size_t i = 0; i < levels.size(); ++i) {
    const tk::Node level = levels.at(i);
    const double share =
        static_cast<double>(i) / std::max(static_cast<double>(levels.size()) - 1, 1.0);
    const auto anchors = level["anchors"].as<int64_t>();
    grids.push_back({.cells = {level["height"].as<int64_t>(), level["width"].as<int64_t>()},
                     .anchors = anchors,
                     .scale = scales.empty() ? std::lerp(smallest, largest, share) : scales[i],
                     .step = steps.empty() ? 0 : steps[i],
                     .shapes = shapes_of(anchors, setup.options["octaves"].as<bool>()),
                     .small_scale = setup.options["small_scale"].as<double>(),
                     .unit = unit});
  }
  return grids;
}

struct Candidate {
  float score;
  size_t anchor;
  size_t label;

  /// Of equal scores, the earlier is the better.
  bool operator<(const Candidate& other) const {
    return std::tie(score, other.anchor, other.label) < std::tie(other.score, anchor, label);
  }
};
/// Not sorted, since a weak detector has very many, of which few are looked at.
using Candidates = std::priority_queue<Candidate>;

class SsdAnchors {
 public:
  explicit SsdAnchors(const tk::Setup& setup)
      : input_(tk::parse_size(setup.description["input_size"], "input_size")),
        grids_(read_grids(setup)),
        anchors_(ssd::make_anchors(grids_, input_)),
        table_(ssd::anchor_table(anchors_)),
        wanted_(common::wanted_classes(setup)),
        match_iou_(setup.options["match_iou"].as<double>()),
        score_threshold_(setup.options["score_threshold"].as<double>()),
        nms_iou_(setup.options["nms_iou"].as<double>()),
        max_detections_(setup.options["max_detections"].as<size_t>()),
        compat_nms_(setup.options["compat_nms"].as<bool>()) {
    common::ask_for_unpadded_size(setup);
  }

  void encode(tk::Record& sample) const {
    require_input_size(sample);
    std::vector<Object> objects = common::read_objects(sample);
    common::require_labels_below(objects, wanted_.size());
    std::erase_if(objects,
                  [](const Object& object) { return object.ignored() || object.box.empty(); });
    std::vector<Box> boxes;
    boxes.reserve(objects.size());
    for (const Object& object : objects) boxes.push_back(object.box);

    const auto labels = tk::Tensor::create<int64_t>({std::ssize(anchors_)});
    const auto offsets = tk::Tensor::create<float>({std::ssize(anchors_), 4});
    const std::vector<int64_t> matches = ssd::match(anchors_, boxes, match_iou_);
    for (size_t anchor = 0; anchor < anchors_.size(); ++anchor) {
      if (matches[anchor] == ssd::kBackground) continue;
      const Object& object = objects[matches[anchor]];
      labels[anchor] = object.label + 1;
      std::ranges::copy(ssd::encode(object.box, anchors_[anchor]), &offsets[4 * anchor]);
    }
    sample.set("anchor_labels", labels.tensor(), TK_ROLE_PLAIN, TK_BATCH_STACK);
    sample.set("anchor_offsets", offsets.tensor(), TK_ROLE_PLAIN, TK_BATCH_STACK);
  }

  void decode(const tk::Record& sample, const tk::Record& outputs, tk::Record& prediction) const {
    require_input_size(sample);
    const auto scores = sigmoid(outputs["class_logits"]).values<float>();
    const tk::Tensor offsets = outputs["box_offsets"];
    require_fit(scores.tensor(), offsets, 1);
    const auto boxes = ssd::decode(offsets.reshape({1, -1, 4}), table_, input_).values<float>();
    common::write_detections(prediction, nms(above_threshold(scores), boxes, sample));
  }

  std::vector<std::string> advise(const std::vector<tk::Record>& samples) const {
    std::vector<Box> boxes;
    for (const tk::Record& sample : samples) {
      for (const Object& object : common::read_objects(sample)) {
        if (!object.ignored() && !object.box.empty()) boxes.push_back(object.box);
      }
    }
    return ssd::advise_on_small_boxes(boxes, grids_, input_, match_iou_);
  }

  /// Each image has a fixed number of rows, from the best. Those after "count" are zeros, with the
  /// label -1.
  void apply_graph(const tk::Record& outputs, tk::Record& predictions) const {
    const int64_t classes = std::ssize(wanted_);
    const tk::Tensor logits = outputs["class_logits"];
    const tk::Tensor offsets = outputs["box_offsets"];
    require_fit(logits, offsets, logits.size(0));
    const tk::Tensor boxes =
        common::cut_to_image(ssd::decode(offsets, table_, input_), outputs);  // [B, N, 4]
    const tk::Tensor scores =
        common::only_wanted(sigmoid(slice(logits, 2, 1, classes + 1)) * common::has_area(boxes),
                            wanted_);  // [B, N, classes]
    if (common::wants_candidates(outputs)) {
      common::set_candidates(predictions, boxes, scores);
      return;
    }
    if (compat_nms_) {
      throw tk::BadInput(
          "compat_nms needs the source's size, which a graph is not given; export "
          "with --set codec.compat_nms=false");
    }

    const size_t limit = max_detections_ == 0 ? kGraphRows : max_detections_;
    const int64_t rows = std::min(static_cast<int64_t>(limit), logits.size(1) * classes);
    const tk::Tensor zero = tk::Tensor::from<float>({0});
    const tk::Tensor kept = tk::suppress(
        boxes, scores,
        {.score_threshold = score_threshold_, .iou_threshold = nms_iou_, .most_per_class = rows});
    const std::vector<tk::Tensor> best =
        topk(reshape(where(kept, scores, zero), {logits.size(0), -1}), rows, 1);  // [B, rows]
    const tk::Tensor found = best[0] > 0;
    const tk::Tensor anchors = floor_divide(best[1], classes);
    const tk::Tensor for_corners =
        unsqueeze(anchors, 2) + tk::Tensor::create<int64_t>({4}).tensor();
    predictions.set("boxes", where(unsqueeze(found, 2), gather(boxes, 1, for_corners), zero),
                    TK_ROLE_BOXES);
    predictions.set("scores", best[0]);
    predictions.set("labels",
                    where(found, best[1] - anchors * classes, tk::Tensor::from<int64_t>({-1})));
    predictions.set("count", sum(to(found, TK_INT64), {1}));
  }

 private:
  void require_input_size(const tk::Record& sample) const {
    const tk::Size size = tk::image_size(sample);
    if (size.height == input_.height && size.width == input_.width) return;
    throw tk::BadInput("the anchors are for an input_size of [", input_.height, ", ", input_.width,
                       "], but the image is [", size.height, ", ", size.width,
                       "]; the recipe needs the resize transform");
  }

  void require_fit(const tk::Tensor& logits, const tk::Tensor& offsets, int64_t images) const {
    const int64_t count = images * std::ssize(anchors_);
    if (logits.numel() != count * (std::ssize(wanted_) + 1) || offsets.numel() != count * 4) {
      throw tk::Error(TK_FAILED,
                      "the model's outputs do not fit the anchor_grids that it describes");
    }
  }

  Candidates above_threshold(std::span<const float> scores) const {
    const size_t channels = wanted_.size() + 1;
    std::vector<Candidate> found;
    for (size_t anchor = 0; anchor < anchors_.size(); ++anchor) {
      for (size_t label = 0; label < wanted_.size(); ++label) {
        const float score = scores[anchor * channels + label + 1];
        if (score > score_threshold_ && wanted_[label]) found.push_back({score, anchor, label});
      }
    }
    return Candidates({}, std::move(found));
  }

  /// Greedy suppression within each class. Going by score over all classes at once gives the same
  /// boxes, and can stop as soon as the image has its share.
  std::vector<Object> nms(Candidates candidates, std::span<const float> boxes,
                          const tk::Record& sample) const {
    Box grow;  // What compat_nms adds to every width and height: one pixel of the source.
    if (compat_nms_) grow = {0, 0, 1, 1};
    if (compat_nms_ && sample.has("to_source")) {
      const auto to_source = sample["to_source"].values<double>();
      grow = {0, 0, 1 / std::abs(to_source[0]), 1 / std::abs(to_source[4])};
    }
    const Box visible = common::visible_area(sample);
    std::vector<Object> kept;
    std::vector<std::vector<Box>> kept_by_class(wanted_.size());
    const size_t limit = max_detections_ == 0 ? SIZE_MAX : max_detections_;
    for (; !candidates.empty() && (compat_nms_ || kept.size() < limit); candidates.pop()) {
      const auto [score, anchor, label] = candidates.top();
      std::vector<Box>& rivals = kept_by_class[label];
      if (rivals.size() == limit) continue;
      const float* const corners = &boxes[4 * anchor];
      const Box box = intersection({corners[0], corners[1], corners[2], corners[3]}, visible);
      const Box grown{box.x0, box.y0, box.x1 + grow.x1, box.y1 + grow.y1};
      const auto overlaps = [&](const Box& rival) { return iou(grown, rival) > nms_iou_; };
      if (box.empty() || std::ranges::any_of(rivals, overlaps)) continue;
      rivals.push_back(grown);
      kept.push_back({.box = box, .label = static_cast<int64_t>(label), .score = score});
    }
    return kept;
  }

  tk::Size input_;
  std::vector<ssd::Grid> grids_;
  std::vector<Box> anchors_;
  tk::Tensor table_;
  std::vector<bool> wanted_;
  double match_iou_;
  double score_threshold_;
  double nms_iou_;
  size_t max_detections_;
  bool compat_nms_;
};

}  // namespace

TK_PLUGIN(tk::codec<SsdAnchors>("ssd_anchors"))
