#include <unordered_map>

#include "common/coco_file.hpp"
#include "common/coco_scoring.hpp"
#include "common/objects.hpp"
#include "toolkit/sdk.hpp"

namespace {

using coco::Instance;
using common::CocoFile;
using Indices = std::unordered_map<std::string, int64_t>;

/// Predictions share a tally with the truth, under this prefix.
const std::string kFound = "found.";

void add_instances(const tk::Record& record, int64_t image, size_t classes,
                   std::vector<Instance>& instances) {
  const std::vector<common::Object> objects = common::read_objects(record);
  common::require_labels_below(objects, classes);
  for (const common::Object& object : objects) {
    const common::Box& box = object.box;
    instances.push_back({image, object.label, box.x0, box.y0, box.width(), box.height(),
                         object.area, object.score, object.crowd, object.difficult});
  }
}

template <class Item>
Indices index_by_id(const std::vector<Item>& items) {
  Indices indices;
  for (const Item& item : items) indices.emplace(item.id, indices.size());
  return indices;
}

std::vector<Instance> to_instances(const std::string& path, const CocoFile& file,
                                   const CocoFile& truth) {
  const Indices images = index_by_id(truth.images);
  const Indices labels = index_by_id(truth.categories);
  std::vector<Instance> instances;
  size_t strangers = 0;
  for (size_t i = 0; i < file.annotations.size(); ++i) {
    const CocoFile::Annotation& item = file.annotations[i];
    const auto fault = [&](const char* what) {
      return tk::BadInput(annotation_place(path, file, i), ": ", what);
    };
    if (!item.bbox) throw fault("it needs a 'bbox' of x, y, width and height");
    if (item.category_id.empty()) throw fault("it needs a 'category_id'");
    if (file.is_results && !item.score) throw fault("it needs a 'score'");
    const auto image = images.find(item.image_id);
    if (image == images.end())
      throw fault("the truth has no image with that id; score the split that was predicted");
    const auto label = labels.find(item.category_id);
    if (label == labels.end()) {
      ++strangers;
      continue;
    }
    const auto [x, y, width, height] = *item.bbox;
    const double area = &file == &truth ? item.area.value_or(width * height) : width * height;
    instances.push_back({image->second, label->second, x, y, width, height, area,
                         item.score.value_or(1), item.crowd});
  }
  if (strangers > 0) {
    tk::log(TK_WARNING,
            tk::concat(path, ": ", strangers,
                       " boxes have a category_id that the truth lacks, and are not scored"));
  }
  return instances;
}

void write_results(const std::vector<Instance>& truths, const std::vector<Instance>& detections,
                   const std::vector<std::string>& names, const tk::NodeWriter& results) {
  const coco::Scores scores = coco::score(truths, detections, names.size());
  for (const auto& [figure, value] : scores.overall) results.set(figure, value);
  for (size_t label = 0; label < names.size(); ++label) {
    for (const auto& [figure, value] : scores.per_class[label]) {
      if (value >= 0 && (figure == "AP" || figure == "AP50" || figure == "AR100")) {
        results["per_class"][names[label]].set(figure, value);
      }
    }
  }
}

class CocoBbox {
 public:
  explicit CocoBbox(const tk::Setup& setup)
      : names_(setup.description["classes"].list<std::string>()) {}

  void tally(const tk::Record& truth, const tk::Record& prediction, tk::Record& tally) const {
    common::write_truth(tally, common::read_objects(truth));
    for (const char* name : {"boxes", "labels", "scores"})
      tally.set(kFound + name, prediction[name]);
  }

  void summarize(const std::vector<tk::Record>& tallies, const tk::NodeWriter& results) const {
    std::vector<Instance> truths;
    std::vector<Instance> detections;
    for (int64_t image = 0; image < std::ssize(tallies); ++image) {
      tk::Record found;
      for (const char* name : {"boxes", "labels", "scores"})
        found.set(name, tallies[image][kFound + name]);
      add_instances(tallies[image], image, names_.size(), truths);
      add_instances(found, image, names_.size(), detections);
    }
    write_results(truths, detections, names_, results);
  }

  void score_files(const std::string& truth_path, const std::string& predictions_path,
                   const tk::NodeWriter& results) const {
    if (common::fs::is_directory(truth_path) || common::fs::is_directory(predictions_path)) {
      throw tk::BadInput("--truth and --predictions take JSON files, not folders");
    }
    const CocoFile truth = common::read_coco_file(truth_path);
    if (truth.images.empty() || truth.categories.empty()) {
      throw tk::BadInput(truth_path,
                         ": --truth needs a COCO annotation file, with images and categories");
    }
    const CocoFile predictions = common::read_coco_file(predictions_path);
    if (!predictions.is_results && predictions.annotations.empty()) {
      throw tk::BadInput(predictions_path, ": --predictions needs a list of COCO results");
    }
    std::vector<std::string> names;
    names.reserve(truth.categories.size());
    for (const CocoFile::Category& category : truth.categories) names.push_back(category.name);
    write_results(to_instances(truth_path, truth, truth),
                  to_instances(predictions_path, predictions, truth), names, results);
  }

 private:
  std::vector<std::string> names_;
};

}  // namespace

TK_PLUGIN(tk::metric<CocoBbox>("coco_bbox"))
