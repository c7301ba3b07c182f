#include "coco_dataset.hpp"

#include <nlohmann/json.hpp>

#include "polygon.hpp"

namespace object_files {
namespace {

using Json = nlohmann::ordered_json;

void append(std::string& list, const Json& item) {
  list += (list.empty() ? "\n" : ",\n") + item.dump(-1, ' ', false, Json::error_handler_t::replace);
}

double hundredths(double value) { return std::round(value * 100) / 100; }

}  // namespace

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
  const std::vector<Found> found = found_in(source, prediction);
  const tk::Size size = tk::image_size(source);
  const std::string name = add_image(source);
  append(images_, {{"id", ++image_count_},
                   {"file_name", name},
                   {"width", size.width},
                   {"height", size.height}});
  for (const Found& one : found) {
    const common::Object& object = one.object;
    const tk::ObjectMask& mask = one.mask;
    const tk::Box& box = object.box;
    Json item{{"id", ++annotation_count_},
              {"image_id", image_count_},
              {"category_id", object.label + 1},
              {"bbox",
               {hundredths(box.x0), hundredths(box.y0), hundredths(box.width()),
                hundredths(box.height())}},
              {"area", mask.empty() ? hundredths(box.area()) : static_cast<double>(mask.area())},
              {"iscrowd", 0},
              {"segmentation", Json::array()},
              {"score", std::round(object.score * 1e4) / 1e4}};
    for (const cv::Point2d& point : polygon_of(mask)) {
      for (const double value : {point.x, point.y}) item["segmentation"][0].push_back(value);
    }
    if (const int64_t track = one.track.value_or(-1); track >= 0)
      item["attributes"]["track_id"] = track;
    append(annotations_, item);
  }
}

void CocoDatasetWriter::finish() const {
  std::string categories;
  for (size_t i = 0; i < names().size(); ++i)
    append(categories, {{"id", i + 1}, {"name", names()[i]}, {"supercategory", ""}});
  common::write_file(
      folder() / "dataset/annotations/instances_default.json",
      tk::concat(R"({"info": {}, "licenses": [], "categories": [)", categories, R"(], "images": [)",
                 images_, R"(], "annotations": [)", annotations_, "]}\n"));
}

}  // namespace object_files
