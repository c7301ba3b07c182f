#include "common/boxes/scored_objects.hpp"

#include <set>
#include <unordered_map>

#include "common/boxes/objects.hpp"
#include "common/boxes/result_names.hpp"
#include "common/files/names.hpp"

namespace common {
namespace {

using coco::Instance;
using Indices = std::unordered_map<std::string, int64_t>;

/// Predictions share a tally with the truth, under this prefix.
const std::string kFound = "found.";

bool is_main_figure(const std::string& name) {
  return name == "AP" || name == "AP50" || name == "AR100";
}

void add_instances(const tk::Record& record, int64_t image, size_t classes,
                   std::vector<Instance>& instances) {
  const std::vector<Object> objects = read_objects(record);
  require_labels_below(objects, classes);
  for (size_t row = 0; row < objects.size(); ++row) {
    const Object& object = objects[row];
    const tk::Box& box = object.box;
    instances.push_back({image,
                         object.label,
                         box.x0,
                         box.y0,
                         box.width(),
                         box.height(),
                         object.area,
                         object.score,
                         object.crowd,
                         object.difficult,
                         {},
                         row});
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
  std::set<std::string> unknown;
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
      unknown.insert(item.category_id);
      continue;
    }
    const auto [x, y, width, height] = *item.bbox;
    const double area = &file == &truth ? item.area.value_or(width * height) : width * height;
    instances.push_back({image->second,
                         label->second,
                         x,
                         y,
                         width,
                         height,
                         area,
                         item.score.value_or(1),
                         item.crowd,
                         false,
                         {},
                         i});
  }
  if (strangers > 0) {
    tk::log(TK_WARNING,
            tk::concat(path, ": ", strangers,
                       " boxes have a category_id that the truth lacks, and are not scored: ",
                       some_of({unknown.begin(), unknown.end()})));
  }
  return instances;
}

}  // namespace

void tally_objects(const tk::Record& truth, const tk::Record& prediction, tk::Record& tally) {
  write_truth(tally, read_objects(truth));
  for (const char* name : {"boxes", "labels", "scores"}) tally.set(kFound + name, prediction[name]);
}

ScoredObjects::ScoredObjects(const std::vector<tk::Record>& tallies,
                             std::vector<std::string> classes)
    : names(std::move(classes)) {
  for (int64_t image = 0; image < std::ssize(tallies); ++image) {
    tk::Record found;
    for (const char* name : {"boxes", "labels", "scores"})
      found.set(name, tallies[image][kFound + name]);
    add_instances(tallies[image], image, names.size(), truths);
    add_instances(found, image, names.size(), detections);
  }
}

ScoredFiles::ScoredFiles(std::string truth_file, std::string predictions_file, Outlines outlines)
    : truth_path(std::move(truth_file)), predictions_path(std::move(predictions_file)) {
  if (fs::is_directory(truth_path) || fs::is_directory(predictions_path)) {
    throw tk::BadInput("--truth and --predictions take JSON files, not folders");
  }
  truth = read_coco_file(truth_path, outlines);
  if (truth.images.empty() || truth.categories.empty()) {
    throw tk::BadInput(truth_path,
                       ": --truth needs a COCO annotation file, with images and categories");
  }
  predictions = read_coco_file(predictions_path, outlines);
  if (!predictions.is_results && predictions.annotations.empty()) {
    throw tk::BadInput(predictions_path, ": --predictions needs a list of COCO results");
  }
  renumber_by_names(predictions, predictions_path, truth);
}

ScoredObjects::ScoredObjects(const ScoredFiles& files)
    : truths(to_instances(files.truth_path, files.truth, files.truth)),
      detections(to_instances(files.predictions_path, files.predictions, files.truth)) {
  for (const CocoFile::Category& category : files.truth.categories) names.push_back(category.name);
}

void write_coco_scores(const coco::Scores& scores, const std::vector<std::string>& names,
                       const tk::NodeWriter& results) {
  for (const auto& [figure, value] : scores.overall) results.set(figure, value);
  for (size_t label = 0; label < names.size(); ++label) {
    for (const auto& [figure, value] : scores.per_class[label]) {
      if (value >= 0 && is_main_figure(figure))
        results["per_class"][names[label]].set(figure, value);
    }
  }
}

void write_sample_scores(const coco::Scores& scores, const tk::NodeWriter& results) {
  for (const auto& [figure, value] : scores.overall) {
    if (!is_main_figure(figure)) continue;
    const tk::NodeWriter score = results[figure];
    if (value >= 0) score.assign(value);
  }
}

}  // namespace common
