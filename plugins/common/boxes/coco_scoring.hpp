// COCO's protocol for boxes, masks and keypoints, to the figure of pycocotools.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace coco {

/// A truth or a detection. Corner and size, as in COCO's files, so that overlaps round as there.
struct Instance {
  int64_t image = 0;  ///< Equal scores are ranked by this, and then by the order of the list.
  int64_t label = 0;
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
  double area = 0;
  double score = 0;
  bool crowd = false;               ///< Ignored, and excuses any number of detections inside it.
  bool ignored = false;             ///< Excuses one detection.
  std::vector<double> keypoints{};  ///< x, y and visibility of each.
  size_t row = 0;  ///< Among the objects of its record, or the annotations of its file.
};

/// Intersection over union; for a crowd, over the detection's own area.
double overlap(const Instance& found, const Instance& truth);

/// One joint's term of the object keypoint similarity: 1 for a joint in its place, falling to 0.
/// The distance and the person's area are in square pixels. As in pycocotools, an area of 0 counts
/// as the machine's epsilon.
inline double joint_similarity(double squared_distance, double sigma, double area) {
  return std::exp(-squared_distance / (8 * sigma * sigma * (area + 0x1p-52)));
}

/// Takes one class's detections from the best on.
class PrecisionCurve {
 public:
  void add(bool hit) {
    ++seen_;
    if (hit) precisions_.push_back(static_cast<double>(precisions_.size() + 1) / seen_);
  }
  size_t hits() const { return precisions_.size(); }
  /// At each hit in turn, the best precision from there on.
  std::vector<double> envelope() const;
  /// The envelope's mean at the recalls 0, 1 / steps, ... 1.
  double interpolated_mean(double truths, int steps) const;

 private:
  std::vector<double> precisions_;
  double seen_ = 0;
};

/// The figures in their standard order. One without any truth to measure is -1.
using Figures = std::vector<std::pair<std::string, double>>;

struct Scores {
  Figures overall;
  std::vector<Figures> per_class;
};

using Similarity = std::function<double(const Instance& found, const Instance& truth)>;

/// `similarity` is asked about one detection after another, with each truth of its image and class.
Scores score(const std::vector<Instance>& truths, const std::vector<Instance>& detections,
             size_t classes, const Similarity& similarity = overlap);

/// The ten figures for one class, by the similarity of the first `sigmas.size()` joints.
Figures score_keypoints(const std::vector<Instance>& truths,
                        const std::vector<Instance>& detections, const std::vector<double>& sigmas);

}  // namespace coco
