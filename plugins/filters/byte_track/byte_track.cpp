#include "common/boxes/objects.hpp"
#include "common/tracks/sequences.hpp"
#include "toolkit/sdk.hpp"
#include "tracker.hpp"

namespace byte_track {
namespace {

constexpr double kUsualFrameRate = 30;

class ByteTrack {
 public:
  explicit ByteTrack(const tk::Setup& setup)
      : threshold_(std::clamp(setup.options["score_threshold"].as_or(kConfident), 0.001, 0.999)),
        least_score_(threshold_ * setup.options["least_share"].as<double>()),
        patience_(setup.options["patience"].as<double>()) {}

  void apply(const tk::Record& source, tk::Record& prediction) {
    if (!prediction.has("boxes") && !prediction.fields().empty())
      throw tk::BadInput("it follows objects, and this network predicts none");
    if (const std::string sequence = common::sequence_of(source);
        !tracker_ || sequence != sequence_) {
      const double rate = common::parse_number(source.text("frame_rate")).value_or(kUsualFrameRate);
      tracker_.emplace(std::llround(patience_ * std::clamp(rate, 1.0, 1e4)));
      sequence_ = sequence;
    }
    const std::vector<Sighting> sightings = tracker_->step(detections_in(prediction));
    if (!prediction.has("boxes")) return;
    std::vector<int64_t> rows;
    std::vector<int64_t> ids;
    std::vector<tk::Box> boxes;
    const tk::Size size = tk::image_size(source);
    for (const Sighting& sighting : sightings) {
      const tk::Box box = intersection(sighting.box, common::whole_image(size));
      if (box.empty()) continue;
      rows.push_back(sighting.row);
      ids.push_back(sighting.id);
      boxes.push_back(box);
    }
    tk::keep_objects(prediction, rows);
    prediction.set("track_ids", tk::Tensor::from(ids), TK_ROLE_PER_OBJECT);
    // A mask or a pose keeps the box that it was found in.
    if (!prediction.has("masks") && !prediction.has("keypoints"))
      prediction.set("boxes", to_tensor(boxes), TK_ROLE_BOXES, TK_BATCH_RAGGED);
  }

 private:
  /// ByteTrack's limits suit a detector whose threshold is a half, so scores are stretched to that.
  double stretched(double score) const {
    const double room = score <= threshold_ ? threshold_ : std::min(threshold_, 1 - threshold_);
    return std::min(kConfident * (1 + (score - threshold_) / room), 1.0);
  }

  std::vector<Detection> detections_in(const tk::Record& prediction) const {
    std::vector<common::Object> objects;
    if (prediction.has("keypoints")) {
      // These have passed their detector's threshold, and their scores are of the joints.
      for (const tk::Box& box : to_boxes(prediction["boxes"])) objects.push_back({.box = box});
    } else if (prediction.has("boxes")) {
      objects = common::read_objects(prediction);
    }
    std::vector<Detection> detections;
    for (int64_t row = 0; row < std::ssize(objects); ++row) {
      const common::Object& object = objects[row];
      if (object.score > least_score_ && !object.box.empty())
        detections.push_back({object.box, stretched(object.score), object.label, row});
    }
    return detections;
  }

  double threshold_;
  double least_score_;
  double patience_;
  std::string sequence_;
  std::optional<Tracker> tracker_;
};

}  // namespace
}  // namespace byte_track

TK_PLUGIN(tk::filter<byte_track::ByteTrack>("byte_track"))
