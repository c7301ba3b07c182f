#include <nlohmann/json.hpp>

#include "box_file.hpp"
#include "common/files/names.hpp"
#include "common/poses/people.hpp"

namespace {

using common::Object;

class DetectorBoxes {
 public:
  explicit DetectorBoxes(const tk::Setup& setup) {
    if (const tk::Node threshold = setup.options["score_threshold"])
      threshold_ = threshold.as<double>();
    if (!setup.description["skeleton"]) {
      throw tk::BadInput(
          "--detector and data.boxes are for networks that look into boxes, as those for poses "
          "do.");
    }
    if (!setup.options["source"]) {
      if (setup.options["class"] || common::is_of_people(setup.description))
        setup.describe.set("detectors", setup.options["pretrained"].list<std::string>());
      return;
    }
    const auto source = setup.options["source"].as<std::string>();
    const std::string wanted = setup.options["class"]
                                   ? setup.options["class"].as<std::string>()
                                   : common::class_names(setup.description).front();
    if (const tk::Node detector = setup.description["detector"]) {
      const auto classes = detector["classes"].list<std::string>();
      label_ = std::ranges::find(classes, plain_class(wanted), plain_class) - classes.begin();
      if (label_ == std::ssize(classes) && common::names_people(wanted))
        label_ = std::ranges::find_if(classes, common::names_people) - classes.begin();
      if (label_ < std::ssize(classes)) return;
      throw tk::BadInput(source, ": it has no class '", wanted, "'; choose one of ",
                         common::some_of(classes), " with --set detector.class=NAME");
    }
    BoxFile& file = file_.emplace(source, wanted);
    const tk::Node split = setup.description["split"];
    const auto strangers = split ? file.assign_to(split["sources"]) : std::vector<std::string>();
    if (strangers.empty()) return;
    const std::string message =
        tk::concat(source, ": it has boxes for the images ", common::some_of(strangers),
                   ", which the split '", split["name"].as<std::string>(), "' lacks");
    if (file.empty() || !setup.options["skip_bad"].as<bool>())
      throw tk::BadInput(message, "; is it for another dataset?");
    tk::log(TK_WARNING, message);
  }

  void apply(const tk::Record& source, tk::Record& prediction) const {
    std::vector<Object> objects;
    if (!file_) {
      if (!prediction.has("boxes"))
        throw tk::BadInput("--detector: that network predicts no boxes");
      if (!label_) prediction.set("labels", 0 * prediction["scores"]);
      objects = common::read_objects(prediction);
    } else if (const BoxFile::Boxes* listed = file_->find(source)) {
      objects = *listed;
    } else {
      prediction.set_text("unlisted", "true");
    }
    std::erase_if(objects, [&](const Object& object) {
      return static_cast<float>(object.score) <= static_cast<float>(threshold_) ||
             object.label != label_.value_or(0);
    });
    for (const tk::Field& field : prediction.fields()) prediction.erase(field.name);
    common::write_detections(prediction, objects);
    prediction.erase("labels");
  }

 private:
  double threshold_ = -HUGE_VAL;
  std::optional<int64_t> label_;  ///< Without a detector, boxes of any class are kept.
  std::optional<BoxFile> file_;
};

class BoxFileWriter {
 public:
  explicit BoxFileWriter(const tk::Setup& setup)
      : path_(common::fs::path(setup.path) / setup.options["file"].as<std::string>()) {}

  void write(const tk::Record& source, const tk::Record& prediction) {
    const std::string id = image_id_of(source);
    const std::optional<int64_t> number = common::parse_id(id);
    const std::vector<tk::Box> boxes = tk::to_boxes(prediction["boxes"]);
    const auto scores = prediction["scores"].values<double>();
    for (size_t i = 0; i < boxes.size(); ++i) {
      list_.push_back({{"image_id", number ? Json(*number) : Json(id)},
                       {"file_name", source.text("name")},
                       {"category_id", 1},
                       {"bbox", {boxes[i].x0, boxes[i].y0, boxes[i].width(), boxes[i].height()}},
                       {"score", scores[i]}});
    }
  }

  void finish() const {
    common::write_file(path_, list_.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n");
  }

 private:
  using Json = nlohmann::json;

  common::fs::path path_;
  Json list_ = Json::array();
};

}  // namespace

TK_PLUGIN(tk::filter<DetectorBoxes>("detector_boxes"), tk::writer<BoxFileWriter>("detector_boxes"))
