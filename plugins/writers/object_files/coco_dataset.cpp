#include "coco_dataset.hpp"

#include <nlohmann/json.hpp>

#include "common/poses/poses.hpp"
#include "polygon.hpp"

namespace object_files {
namespace {

using Json = nlohmann::ordered_json;

/// A joint that scores no higher is left unlabelled, as an overlay leaves it out.
constexpr double kJointThreshold = 0.3;

void append(std::string& list, const Json& item) {
  list += (list.empty() ? "\n" : ",\n") + item.dump(-1, ' ', false, Json::error_handler_t::replace);
}

double hundredths(double value) { return std::round(value * 100) / 100; }

}  // namespace

CocoDatasetWriter::CocoDatasetWriter(const tk::Setup& setup) : ObjectWriter(setup) {
  if (setup.description["skeleton"]) skeleton_ = common::Skeleton::from(setup.description);
}

/// A file that a browser shows is copied. Any other is saved as the network saw it.
std::string CocoDatasetWriter::add_image(const tk::Record& source) const {
  const fs::path images = folder() / "dataset/images/default";
  const fs::path path = source.text("path");
  const std::string suffix = common::lowercase(path.extension());
  const bool is_frame = !source.text("video").empty();
  if (!is_frame && (suffix == ".jpg" || suffix == ".jpeg" || suffix == ".png") &&
      fs::is_regular_file(path)) {
    std::string name = source.text("stem") + path.extension().string();
    common::write_file(images / name, common::read_bytes(path));
    return name;
  }
  std::string name = source.text("stem") + (is_frame ? ".jpg" : ".png");
  common::write_picture(images / name, common::picture_of(source));
  return name;
}

void CocoDatasetWriter::write(const tk::Record& source, const tk::Record& prediction) {
  const std::vector<Found> found = skeleton_ ? std::vector<Found>() : found_in(source, prediction);
  const tk::Size size = tk::image_size(source);
  const std::string name = add_image(source);
  append(images_, {{"id", ++image_count_},
                   {"file_name", name},
                   {"width", size.width},
                   {"height", size.height}});
  if (skeleton_) add_poses(prediction);
  for (const Found& one : found) {
    Json more = Json::object();
    if (!one.mask.empty()) more["area"] = static_cast<double>(one.mask.area());
    for (const cv::Point2d& point : polygon_of(one.mask)) {
      for (const double value : {point.x, point.y}) more["segmentation"][0].push_back(value);
    }
    add_annotation(one.object, one.track, more);
  }
}

void CocoDatasetWriter::add_annotation(const common::Object& object, std::optional<int64_t> track,
                                       const Json& more) {
  const tk::Box& box = object.box;
  Json item{
      {"id", ++annotation_count_},
      {"image_id", image_count_},
      {"category_id", object.label + 1},
      {"bbox",
       {hundredths(box.x0), hundredths(box.y0), hundredths(box.width()), hundredths(box.height())}},
      {"area", hundredths(box.area())},
      {"iscrowd", 0},
      {"segmentation", Json::array()},
      {"score", std::round(object.score * 1e4) / 1e4}};
  item.update(more);
  if (const int64_t id = track.value_or(-1); id >= 0) item["attributes"]["track_id"] = id;
  append(annotations_, item);
}

/// The score threshold has been their detector's.
void CocoDatasetWriter::add_poses(const tk::Record& prediction) {
  const std::vector<common::Pose> poses = common::read_poses(prediction);
  const std::vector<int64_t> tracks = common::track_ids_of(prediction);
  for (size_t i = 0; i < poses.size(); ++i) {
    Json keypoints = Json::array();
    int64_t labelled = 0;
    for (const auto& [x, y, score] : poses[i].joints) {
      const bool is_sure = score > kJointThreshold;
      labelled += is_sure ? 1 : 0;
      const Json joint = is_sure ? Json{hundredths(x), hundredths(y), 2} : Json{0, 0, 0};
      keypoints.insert(keypoints.end(), joint.begin(), joint.end());
    }
    add_annotation({.box = poses[i].box, .score = poses[i].score},
                   tracks.empty() ? std::nullopt : std::optional(tracks.at(i)),
                   {{"keypoints", keypoints}, {"num_keypoints", labelled}});
  }
}

void CocoDatasetWriter::finish() const {
  std::string categories;
  if (skeleton_) {
    Json limbs = Json::array();
    for (const auto& [from, to] : skeleton_->limbs) limbs.push_back({from + 1, to + 1});
    append(categories, {{"id", 1},
                        {"name", names().empty() ? "person" : names().front()},
                        {"supercategory", ""},
                        {"keypoints", skeleton_->names},
                        {"skeleton", limbs}});
  }
  for (size_t i = 0; !skeleton_ && i < names().size(); ++i)
    append(categories, {{"id", i + 1}, {"name", names()[i]}, {"supercategory", ""}});
  common::write_file(
      folder() / "dataset/annotations" /
          (skeleton_ ? "person_keypoints_default.json" : "instances_default.json"),
      tk::concat(R"({"info": {}, "licenses": [], "categories": [)", categories, R"(], "images": [)",
                 images_, R"(], "annotations": [)", annotations_, "]}\n"));
}

}  // namespace object_files
