#include "common/boxes/box_metric.hpp"

#include <set>
#include <unordered_map>

#include "common/boxes/box_review.hpp"
#include "common/boxes/coco_file.hpp"
#include "common/boxes/objects.hpp"
#include "common/boxes/result_names.hpp"
#include "common/files/names.hpp"

namespace common {
namespace {

using coco::Instance;
using Indices = std::unordered_map<std::string, int64_t>;

/// Predictions share a tally with the truth, under this prefix.
const std::string kFound = "found.";

void add_instances(const tk::Record& record, int64_t image, size_t classes,
                   std::vector<Instance>& instances) {
  const std::vector<Object> objects = read_objects(record);
  require_labels_below(objects, classes);
  for (const Object& object : objects) {
    const tk::Box& box = object.box;
    instances.push_back({image, object.label, box.x0, box.y0, box.width(), box.height(),
                         object.area, object.score, object.crowd, object.difficult});
  }
}

struct Gathered {
  Gathered(const std::vector<tk::Record>& tallies, size_t classes) {
    for (int64_t image = 0; image < std::ssize(tallies); ++image) {
      tk::Record found;
      for (const char* name : {"boxes", "labels", "scores"})
        found.set(name, tallies[image][kFound + name]);
      add_instances(tallies[image], image, classes, truths);
      add_instances(found, image, classes, detections);
    }
  }

  std::vector<Instance> truths;
  std::vector<Instance> detections;
};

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
    instances.push_back({image->second, label->second, x, y, width, height, area,
                         item.score.value_or(1), item.crowd});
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

void BoxMetric::tally(const tk::Record& truth, const tk::Record& prediction,
                      tk::Record& tally) const {
  write_truth(tally, read_objects(truth));
  for (const char* name : {"boxes", "labels", "scores"}) tally.set(kFound + name, prediction[name]);
}

void BoxMetric::summarize(const std::vector<tk::Record>& tallies,
                          const tk::NodeWriter& results) const {
  const Gathered all(tallies, names_.size());
  score(all.truths, all.detections, names_, results);
}

void BoxMetric::score_sample(const tk::Record& tally, const tk::NodeWriter& results) const {
  const Gathered own({tally}, names_.size());
  for (const auto& [figure, value] :
       coco::score(own.truths, own.detections, names_.size()).overall) {
    if (figure != "AP" && figure != "AP50" && figure != "AR100") continue;
    const tk::NodeWriter score = results[figure];
    if (value >= 0) score.assign(value);
  }
  results.set("objects", own.truths.size());
  results.set("detections", own.detections.size());
}

void BoxMetric::review(const std::vector<tk::Record>& tallies,
                       const tk::NodeWriter& findings) const {
  Gathered all(tallies, names_.size());
  review_boxes(all.truths, std::move(all.detections), names_, findings);
}

void BoxMetric::score_files(const std::string& truth_path, const std::string& predictions_path,
                            const tk::NodeWriter& results) const {
  if (fs::is_directory(truth_path) || fs::is_directory(predictions_path)) {
    throw tk::BadInput("--truth and --predictions take JSON files, not folders");
  }
  const CocoFile truth = read_coco_file(truth_path);
  if (truth.images.empty() || truth.categories.empty()) {
    throw tk::BadInput(truth_path,
                       ": --truth needs a COCO annotation file, with images and categories");
  }
  CocoFile predictions = read_coco_file(predictions_path);
  if (!predictions.is_results && predictions.annotations.empty()) {
    throw tk::BadInput(predictions_path, ": --predictions needs a list of COCO results");
  }
  renumber_by_names(predictions, predictions_path, truth);
  std::vector<std::string> names;
  names.reserve(truth.categories.size());
  for (const CocoFile::Category& category : truth.categories) names.push_back(category.name);
  score(to_instances(truth_path, truth, truth), to_instances(predictions_path, predictions, truth),
        names, results);
}

}  // namespace common
