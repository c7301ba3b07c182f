#include <cmath>
#include <optional>

#include <opencv2/imgproc.hpp>

#include "common/boxes/objects.hpp"
#include "common/images/overlay_files.hpp"
#include "common/images/picture.hpp"
#include "common/images/tags.hpp"
#include "common/instances/object_masks.hpp"
#include "common/tracks/sequences.hpp"
#include "mask_drawing.hpp"
#include "toolkit/sdk.hpp"

namespace {

struct Object : common::Object {
  tk::ObjectMask mask;  ///< If there is one, it is drawn in the place of the box.
  std::optional<int64_t> track{};

  cv::Scalar color() const { return common::color_of(track.value_or(label)); }
};

std::vector<Object> objects_of(const tk::Record& record, size_t classes) {
  const std::vector<common::Object> plain = common::read_objects(record);
  common::require_labels_below(plain, classes);
  std::vector<tk::ObjectMask> masks = common::masks_of(record, std::ssize(plain));
  std::vector<Object> objects;
  objects.reserve(plain.size());
  for (size_t i = 0; i < plain.size(); ++i) objects.push_back({plain[i], std::move(masks[i])});
  const std::vector<int64_t> tracks = common::track_ids_of(record);
  for (size_t i = 0; i < tracks.size(); ++i) objects.at(i).track = tracks[i];
  return objects;
}

cv::Rect to_rect(const tk::Box& box) {
  return {cv::Point(cvRound(box.x0), cvRound(box.y0)), cv::Point(cvRound(box.x1), cvRound(box.y1))};
}

void draw_shape(cv::Mat& picture, const Object& object, const cv::Scalar& color, double thickness) {
  if (object.mask.empty()) {
    cv::rectangle(picture, to_rect(object.box), color, cvRound(thickness));
  } else {
    box_overlays::draw_outline(picture, object.mask, color, std::max(1, cvRound(thickness / 2)));
  }
}

/// Cuts the picture down to the surroundings of `focus`, enlarged, and moves the objects with it.
void close_in(cv::Mat& picture, tk::Box& focus, std::vector<Object>& objects) {
  constexpr double kSide = 640;
  const double reach = std::max(3 * std::max(focus.width(), focus.height()),
                                std::max(picture.cols, picture.rows) / 3.0);
  const cv::Size size(std::clamp(cvRound(reach), 1, picture.cols),
                      std::clamp(cvRound(0.75 * reach), 1, picture.rows));
  const cv::Point corner(
      std::clamp(cvRound(focus.center_x()) - size.width / 2, 0, picture.cols - size.width),
      std::clamp(cvRound(focus.center_y()) - size.height / 2, 0, picture.rows - size.height));
  const double scale = kSide / std::max(size.width, size.height);
  const auto scaled = [&](int side) { return std::max(1, cvRound(side * scale)); };
  cv::resize(picture(cv::Rect(corner, size)).clone(), picture,
             {scaled(size.width), scaled(size.height)}, 0, 0,
             scale < 1 ? cv::INTER_AREA : cv::INTER_LINEAR);
  const auto move = [&](tk::Box& box) {
    box = {(box.x0 - corner.x) * scale, (box.y0 - corner.y) * scale, (box.x1 - corner.x) * scale,
           (box.y1 - corner.y) * scale};
  };
  move(focus);
  for (Object& object : objects) {
    move(object.box);
    object.mask = object.mask.moved({scale, scale, -corner.x * scale, -corner.y * scale});
  }
  std::erase_if(objects, [&](const Object& object) {
    return (to_rect(object.box) & cv::Rect({}, picture.size())).empty();
  });
}

class BoxOverlays {
 public:
  explicit BoxOverlays(const tk::Setup& setup)
      : files_(setup.path),
        names_(setup.description["classes"].list<std::string>()),
        score_threshold_(setup.options["score_threshold"].as<double>()) {
    common::disable_opencv_threads();
  }

  void write(const tk::Record& source, const tk::Record& prediction) {
    const bool scored = prediction.has("scores");
    std::vector<Object> objects = objects_of(prediction, names_.size());
    std::ranges::stable_sort(objects, {}, &Object::score);  // The best end up on top.
    std::vector<Object> truths;
    if (common::has_own(source, prediction, "boxes")) truths = objects_of(source, names_.size());
    std::erase_if(truths, [](const Object& truth) { return truth.crowd; });
    // A report also shows what a network finds that is not yet sure of itself.
    const size_t least = source.text("purpose") == "report" ? truths.size() : 0;
    const size_t sure = std::ranges::count_if(objects, [&](const Object& object) {
      return !scored || object.track || object.score > score_threshold_;
    });
    objects.erase(objects.begin(), objects.end() - static_cast<int64_t>(std::min(
                                                       objects.size(), std::max(sure, least))));

    cv::Mat picture = common::picture_of(source);
    std::optional<tk::Box> focus;
    if (source.has("focus")) {
      const auto corners = source["focus"].values<float>();
      focus = {corners[0], corners[1], corners[2], corners[3]};
      close_in(picture, *focus, objects);
    }
    const double zoom = common::zoom_of(picture);
    const tk::Box whole{0, 0, static_cast<double>(picture.cols), static_cast<double>(picture.rows)};
    for (const Object& object : objects) {
      if (!object.ignored())
        box_overlays::tint(picture, object.mask.clipped(whole), object.color());
    }
    for (const Object& truth : truths) draw_shape(picture, truth, cv::Scalar::all(255), 2 * zoom);
    for (const Object& object : objects)
      draw_shape(picture, object, object.color(), object.ignored() ? zoom : 2 * zoom);
    for (const Object& object : objects) draw_name(picture, object, scored);
    if (focus) {
      // Around the place, so that a label's own box stays in sight, and on black for pale images.
      const cv::Rect frame = to_rect(*focus) - cv::Point(4, 4) + cv::Size(8, 8);
      cv::rectangle(picture, frame, cv::Scalar::all(0), 5);
      cv::rectangle(picture, frame, cv::Scalar::all(255), 2);
    }

    files_.write(source, picture);
  }

  void finish() { files_.finish(); }

 private:
  void draw_name(cv::Mat& picture, const Object& object, bool scored) const {
    const std::string note = scored             ? cv::format(" %.2f", object.score)
                             : object.crowd     ? " (crowd)"
                             : object.difficult ? " (difficult)"
                                                : "";
    const std::string id = object.track ? tk::concat("#", *object.track, " ") : "";
    // A box's corner may be far from a mask, so that is tagged at its top.
    const cv::Point corner = object.mask.empty()
                                 ? to_rect(object.box).tl()
                                 : cv::Point(object.mask.runs[0].x0, object.mask.runs[0].y);
    common::draw_tag(picture, corner, tk::concat(id, names_[object.label], note), object.color());
  }

  common::OverlayFiles files_;
  std::vector<std::string> names_;
  double score_threshold_;
};

}  // namespace

TK_PLUGIN(tk::writer<BoxOverlays>("box_overlays"))
