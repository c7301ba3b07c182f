#include "mask_files.hpp"

#include <unordered_map>

#include "common/boxes/scored_objects.hpp"
#include "common/instances/object_masks.hpp"
#include "measured_mask.hpp"

namespace coco_segm {
namespace {

using common::CocoFile;

/// The masks of one file's annotations. All are transposed, which no overlap notices.
class FileMasks {
 public:
  FileMasks(const std::string& path, const CocoFile& file, const CocoFile& truth)
      : path_(path), file_(file) {
    for (const CocoFile::Image& image : truth.images) images_[image.id] = &image;
    if (!file.outline_faults.empty()) {
      const auto& [row, fault] = *file.outline_faults.begin();
      throw tk::BadInput(place(row), ": ", fault);
    }
    if (!file.annotations.empty() && std::ranges::all_of(file.outlines, &common::Outline::empty))
      throw tk::BadInput(path, ": it has no 'segmentation'; score boxes with coco_bbox");
  }

  bool has(size_t row) const { return !file_.outlines[row].empty(); }

  /// An annotation without an outline fills its box.
  MeasuredMask at(size_t row) const try {
    const CocoFile::Annotation& item = file_.annotations[row];
    const common::Outline& outline = file_.outlines[row];
    const auto found = images_.find(item.image_id);
    // Gathering the objects says what is wrong with it.
    if (found == images_.end()) return MeasuredMask();
    const CocoFile::Image& image = *found->second;
    if (std::min(image.width, image.height) < 1 && !outline.counts.empty())
      return MeasuredMask(outline.columns(outline.size));
    if (std::min(image.width, image.height) < 1 ||
        std::max(image.width, image.height) > common::kMostMaskSide)
      throw tk::BadInput("its image needs a 'width' and a 'height', up to ", common::kMostMaskSide);
    if (has(row) || !item.bbox)
      return MeasuredMask(outline.columns({std::llround(image.height), std::llround(image.width)}));
    const tk::Box box = intersection(common::box_of(*item.bbox), {0, 0, image.width, image.height});
    return MeasuredMask(box.empty() ? tk::ObjectMask()
                                    : common::filled({box.y0, box.x0, box.y1, box.x1}));
  } catch (const tk::BadInput& error) {
    throw tk::BadInput(place(row), ": ", error.what());
  }

 private:
  std::string place(size_t row) const { return annotation_place(path_, file_, row); }

  const std::string& path_;
  const CocoFile& file_;
  std::unordered_map<std::string, const CocoFile::Image*> images_;
};

/// Gives the annotation its mask's box and area, where it has none.
void complete(CocoFile::Annotation& item, const MeasuredMask& columns) {
  const tk::Box& turned = columns.bounds;
  if (!item.bbox) item.bbox = {turned.y0, turned.x0, turned.height(), turned.width()};
  if (!item.area) item.area = columns.area;
}

}  // namespace

void score_mask_files(const std::string& truth_path, const std::string& predictions_path,
                      const tk::NodeWriter& results) {
  common::ScoredFiles files(truth_path, predictions_path, common::Outlines::kRead);
  const FileMasks true_masks(truth_path, files.truth, files.truth);
  const FileMasks found_masks(predictions_path, files.predictions, files.truth);
  std::vector<MeasuredMask> truths;
  for (CocoFile::Annotation& item : files.truth.annotations) {
    item.crowd = item.crowd || !true_masks.has(truths.size());
    complete(item, truths.emplace_back(true_masks.at(truths.size())));
  }
  // As in pycocotools, a result's size is that of its box if the first result has one.
  auto& found = files.predictions.annotations;
  const bool by_boxes = !found.empty() && found.front().bbox;
  for (size_t row = 0; row < found.size(); ++row) {
    found[row].area.reset();
    if (!by_boxes || !found[row].bbox) complete(found[row], found_masks.at(row));
  }
  common::ScoredObjects all(files);
  for (coco::Instance& detection : all.detections)
    detection.area = found[detection.row].area.value_or(detection.area);

  // Results are many, so only the one in hand is decoded.
  const coco::Instance* latest = nullptr;
  MeasuredMask mask;
  const auto similarity = [&](const coco::Instance& detection, const coco::Instance& truth) {
    if (std::exchange(latest, &detection) != &detection) mask = found_masks.at(detection.row);
    return overlap(mask, truths[truth.row], truth.crowd);
  };
  common::write_coco_scores(coco::score(all.truths, all.detections, all.names.size(), similarity),
                            all.names, results);
}

}  // namespace coco_segm
