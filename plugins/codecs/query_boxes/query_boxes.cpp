#include "common/boxes/graph_boxes.hpp"
#include "common/boxes/objects.hpp"
#include "common/instances/object_masks.hpp"
#include "toolkit/sdk.hpp"

namespace {

using common::Object;
using tk::Tensor;

/// The same number of rows for each image, from the best.
struct Ranked {
  Tensor scores, labels, queries;  ///< [B, K]
  Tensor boxes;                    ///< [B, K, 4]: corners, in pixels.
};

/// The rows of `x`, [B, Q, C], for `queries`, [B, K].
Tensor rows_of(const Tensor& x, const Tensor& queries) {
  return x.gather(1, queries.unsqueeze(2).expand({-1, -1, x.size(2)}));
}

/// The logits [B, K, height, width] of the masks of `embeddings`, [B, K, C].
Tensor mask_logits(const Tensor& embeddings, const Tensor& features) {
  return embeddings.matmul(features.flatten(2))
      .reshape({embeddings.size(0), embeddings.size(1), features.size(2), features.size(3)});
}

template <bool kWithMasks>
class QueryCodec {
 public:
  explicit QueryCodec(const tk::Setup& setup)
      : wanted_(common::wanted_classes(setup)),
        softmax_(setup.options["scores"].as<std::string>() == "softmax"),
        clip_(setup.options["clip"].as<bool>()),
        score_threshold_(setup.options["score_threshold"].as<double>()),
        max_detections_(setup.options["max_detections"].as<int64_t>()) {
    common::ask_for_unpadded_size(setup);
  }

  /// Adds "target_boxes", as centre x, centre y, width and height, and "target_labels"; with masks,
  /// also "target_masks", and the "target_mask_size" of the frame that they are in.
  void encode(tk::Record& sample) const {
    const std::vector<Object> objects = common::read_objects(sample);
    common::require_labels_below(objects, wanted_.size());
    const tk::Size size = tk::image_size(sample);
    const auto width = static_cast<double>(size.width);
    const auto height = static_cast<double>(size.height);
    std::vector<double> boxes;
    std::vector<int64_t> labels;
    if (kWithMasks && !sample.has("masks")) {
      throw tk::BadInput("it needs the objects' outlines, and the data has only boxes; ",
                         "let a planner choose the model, or use the codec query_boxes");
    }
    const std::vector<tk::ObjectMask> masks = common::masks_of(sample, std::ssize(objects));
    std::vector<tk::ObjectMask> target_masks;
    for (size_t i = 0; i < objects.size(); ++i) {
      const Object& object = objects[i];
      const tk::Box box = intersection(object.box, {0, 0, width, height});
      if (object.ignored() || box.empty()) continue;
      target_masks.push_back(masks[i].clipped({0, 0, width, height}));
      boxes.insert(boxes.end(), {box.center_x() / width, box.center_y() / height,
                                 box.width() / width, box.height() / height});
      labels.push_back(object.label);
    }
    sample.set("target_boxes", Tensor::from(boxes, {std::ssize(labels), 4}).to(TK_FLOAT32),
               TK_ROLE_PLAIN, TK_BATCH_RAGGED);
    sample.set("target_labels", Tensor::from(labels), TK_ROLE_PLAIN, TK_BATCH_RAGGED);
    if (!kWithMasks) return;
    sample.set("target_masks", to_tensor(target_masks), TK_ROLE_PLAIN, TK_BATCH_RAGGED);
    sample.set("target_mask_size", Tensor::from<int64_t>({size.height, size.width}), TK_ROLE_PLAIN,
               TK_BATCH_STACK);
  }

  void decode(const tk::Record& sample, const tk::Record& outputs, tk::Record& prediction) const {
    const Ranked best =
        rank(scores_of(outputs["logits"].unsqueeze(0)),
             corners_of(outputs["pred_boxes"].unsqueeze(0), tk::image_size(sample)));
    const auto scores = best.scores.values<float>();
    const auto labels = best.labels.values<int64_t>();
    const std::vector<tk::Box> boxes = tk::to_boxes(best.boxes);
    const tk::Box visible = common::visible_area(sample);
    const auto queries = best.queries.values<int64_t>();
    std::vector<Object> objects;
    std::vector<int64_t> kept;
    for (size_t i = 0; i < boxes.size() && scores[i] > score_threshold_; ++i) {
      const tk::Box box = clip_ ? intersection(boxes[i], visible) : boxes[i];
      if (box.empty()) continue;
      objects.push_back({.box = box, .label = labels[i], .score = scores[i]});
      kept.push_back(queries[i]);
    }
    common::write_detections(prediction, objects);
    if (!kWithMasks) return;
    const Tensor logits = mask_logits(rows_of(outputs["mask_queries"].unsqueeze(0).to(TK_FLOAT32),
                                              Tensor::from(kept).unsqueeze(0)),
                                      outputs["mask_features"].unsqueeze(0).to(TK_FLOAT32));
    prediction.set("masks", logits.select(0, 0).to(TK_FLOAT32), TK_ROLE_OBJECT_MASKS);
  }

  /// Each image has a fixed number of rows, from the best. Those after "count" are zeros, with the
  /// label -1.
  void apply_graph(const tk::Record& outputs, tk::Record& predictions) const {
    const tk::Size input{std::stoll(outputs.text("input_height")),
                         std::stoll(outputs.text("input_width"))};
    Tensor boxes = corners_of(outputs["pred_boxes"], input);
    if (clip_) boxes = common::cut_to_image(boxes, outputs);
    const Tensor scores = scores_of(outputs["logits"]) * common::has_area(boxes);
    if (common::wants_candidates(outputs)) {
      common::set_candidates(predictions, boxes, common::only_wanted(scores, wanted_));
      if (!kWithMasks) return;
      predictions.set("masks", mask_logits(outputs["mask_queries"], outputs["mask_features"]),
                      TK_ROLE_OBJECT_MASKS);
      return;
    }
    const Ranked best = rank(scores, boxes);
    const Tensor found = best.scores > score_threshold_;
    const Tensor zero = Tensor::from<float>({0});
    predictions.set("boxes", where(found.unsqueeze(2), best.boxes, zero), TK_ROLE_BOXES);
    predictions.set("scores", where(found, best.scores, zero));
    predictions.set("labels", where(found, best.labels, Tensor::from<int64_t>({-1})));
    predictions.set("count", found.to(TK_INT64).sum({1}));
    if (!kWithMasks) return;
    const Tensor logits =
        mask_logits(rows_of(outputs["mask_queries"], best.queries), outputs["mask_features"]);
    predictions.set("masks", where(found.unsqueeze(2).unsqueeze(3), logits, zero),
                    TK_ROLE_OBJECT_MASKS);
  }

 private:
  /// [B, Q, classes]
  Tensor scores_of(const Tensor& logits) const {
    const int64_t classes = std::ssize(wanted_);
    if (logits.size(2) != classes + (softmax_ ? 1 : 0)) {
      throw tk::BadInput("the model gives ", logits.size(2), " logits for ", classes,
                         " classes; check codec.scores");
    }
    return softmax_ ? logits.softmax(2).slice(2, 0, classes) : sigmoid(logits);
  }

  /// In pixels, from centres and sizes as shares of the input.
  Tensor corners_of(const Tensor& boxes, tk::Size size) const {
    const std::vector<Tensor> parts = boxes.chunk(2, 2);
    Tensor corners = tk::cat({parts[0] - parts[1] / 2, parts[0] + parts[1] / 2}, 2);
    if (clip_) corners = clamp(corners, 0, 1);
    std::vector<Tensor> edges = corners.chunk(4, 2);
    for (size_t i = 0; i < edges.size(); ++i)
      edges[i] = edges[i] * (i % 2 == 0 ? size.width : size.height);
    return cat(edges, 2);
  }

  Ranked rank(Tensor scores, const Tensor& boxes) const {
    const int64_t classes = std::ssize(wanted_);
    const int64_t rows =
        max_detections_ == 0 ? scores.size(1) : std::min(max_detections_, scores.size(1));
    if (softmax_) scores = scores * one_hot(argmax(scores, 2), classes).to(TK_FLOAT32);
    const std::vector<Tensor> best = common::only_wanted(scores, wanted_).flatten(1).topk(rows, 1);
    const Tensor queries = floor_divide(best[1], classes);
    return {best[0], best[1] - queries * classes, queries, rows_of(boxes, queries)};
  }

  std::vector<bool> wanted_;
  bool softmax_;
  bool clip_;
  double score_threshold_;
  int64_t max_detections_;
};

}  // namespace

TK_PLUGIN(tk::codec<QueryCodec<false>>("query_boxes"), tk::codec<QueryCodec<true>>("query_masks"))
