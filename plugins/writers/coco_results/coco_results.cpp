#include <cmath>
#include <set>

#include <nlohmann/json.hpp>

#include "common/boxes/objects.hpp"
#include "common/files/files.hpp"
#include "common/files/json_list.hpp"
#include "common/instances/object_masks.hpp"
#include "common/instances/run_lengths.hpp"
#include "common/tracks/sequences.hpp"
#include "toolkit/sdk.hpp"
#include "toolkit/sdk/geometry.hpp"

namespace {

using Json = nlohmann::ordered_json;

Json to_bbox(const tk::Box& box) {
  const auto rounded = [](double value) { return std::round(value * 1000) / 1000; };
  return {rounded(box.x0), rounded(box.y0), rounded(box.width()), rounded(box.height())};
}

Json to_segmentation(const tk::ObjectMask& mask, tk::Size size) {
  return {{"size", {size.height, size.width}}, {"counts", common::encode_run_lengths(mask, size)}};
}

std::string line_of(const Json& item) {
  return item.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// A JSON list, kept as its text, one item a line.
class List {
 public:
  void add(const Json& item) { text_ += (size_++ == 0 ? "\n" : ",\n") + line_of(item); }
  size_t size() const { return size_; }
  std::string text() const { return "[" + text_ + "\n]"; }

 private:
  std::string text_;
  size_t size_ = 0;
};

class CocoResults {
 public:
  explicit CocoResults(const tk::Setup& setup)
      : folder_(setup.path),
        names_(common::class_names(setup.description)),
        results_(folder_ / "predictions.json") {
    const tk::Node ids = setup.description["category_ids"];
    for (size_t i = 0; i < names_.size(); ++i) {
      if (ids.size() != names_.size()) {
        ids_.emplace_back(i + 1);
      } else {
        ids_.push_back(ids.at(i).kind() == TK_NODE_INT ? Json(ids.at(i).as<int64_t>())
                                                       : Json(ids.at(i).as<std::string>()));
      }
    }
  }

  void write(const tk::Record& source, const tk::Record& prediction) {
    const std::string given_id = source.text("image_id");
    const Json image_id = to_id(given_id.empty() ? source.text("stem") : given_id);
    const std::string file_name = source.text("name");
    std::vector<std::string> lines;
    const std::vector<common::Object> found = common::read_objects(prediction);
    const std::vector<tk::ObjectMask> masks = common::masks_of(prediction, std::ssize(found));
    const std::vector<int64_t> tracks = common::track_ids_of(prediction);
    for (const common::Object& object : found) {
      Json result{{"image_id", image_id},
                  {"file_name", file_name},
                  {"category_id", ids_.at(object.label)},
                  {"category_name", names_.at(object.label)},
                  {"bbox", to_bbox(object.box)},
                  {"score", std::round(object.score * 1e8) / 1e8}};
      if (!tracks.empty()) result["track_id"] = tracks.at(lines.size());
      if (prediction.has("masks"))
        result["segmentation"] = to_segmentation(masks[lines.size()], tk::image_size(source));
      lines.push_back(line_of(result));
    }
    results_.add(lines);
    if (source.has("boxes")) add_truth(source, image_id);
  }

  void finish() {
    results_.finish();
    if (images_.size() == 0) return;
    List categories;
    for (size_t i = 0; i < names_.size(); ++i)
      categories.add({{"id", ids_[i]}, {"name", names_[i]}});
    common::write_file(
        folder_ / "truth.json",
        tk::concat(R"({"info": {}, "categories": )", categories.text(), R"(, "images": )",
                   images_.text(), R"(, "annotations": )", truths_.text(), "}\n"));
  }

 private:
  void add_truth(const tk::Record& source, const Json& image_id) {
    const tk::Size size = tk::image_size(source);
    images_.add({{"id", image_id},
                 {"file_name", source.text("name")},
                 {"width", size.width},
                 {"height", size.height}});
    const std::vector<common::Object> objects = common::read_objects(source);
    const std::vector<tk::ObjectMask> masks = common::masks_of(source, std::ssize(objects));
    for (size_t i = 0; i < objects.size(); ++i) {
      const common::Object& object = objects[i];
      Json truth{{"id", truths_.size() + 1},
                 {"image_id", image_id},
                 {"category_id", ids_.at(object.label)},
                 {"bbox", to_bbox(object.box)},
                 {"area", object.area},
                 {"iscrowd", object.ignored() ? 1 : 0}};
      if (!masks[i].empty()) truth["segmentation"] = to_segmentation(masks[i], size);
      truths_.add(truth);
    }
  }

  /// COCO's tools want numbers, so an id that reads as one is written as one, unless it is taken.
  Json to_id(const std::string& text) {
    const std::optional<int64_t> number = common::parse_id(text);
    return number && numbers_.insert(*number).second ? Json(*number) : Json(text);
  }

  std::set<int64_t> numbers_;
  common::fs::path folder_;
  std::vector<std::string> names_;
  std::vector<Json> ids_;
  common::JsonListFile results_;
  List images_;
  List truths_;
};

}  // namespace

TK_PLUGIN(tk::writer<CocoResults>("coco_results"))
