#pragma once

#include <string>
#include <vector>

#include "common/poses/poses.hpp"
#include "toolkit/sdk/node.hpp"

/// How far the labelled joints are from those of the prediction that is most like their person.
class JointErrors {
 public:
  explicit JointErrors(std::vector<double> sigmas)
      : sigmas_(std::move(sigmas)), errors_(sigmas_.size()) {}

  /// The poses of one image.
  void add(const std::vector<common::Pose>& truths, const std::vector<common::Pose>& found);

  /// The mean object keypoint similarity, and the number of people.
  void write_scores(const tk::NodeWriter& results) const;
  void write_table(const std::vector<std::string>& names, const tk::NodeWriter& table) const;

 private:
  struct Error {
    double pixels;
    double similarity;
  };

  /// With a negative distance for a joint that is not labelled.
  std::vector<Error> compare(const common::Pose& truth, const common::Pose& found) const;

  std::vector<double> sigmas_;
  std::vector<std::vector<Error>> errors_;  ///< For each joint.
  std::vector<double> people_;              ///< Each one's similarity.
};
