#include "joint_errors.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "common/boxes/coco_scoring.hpp"

using common::Pose;

std::vector<JointErrors::Error> JointErrors::compare(const Pose& truth, const Pose& found) const {
  std::vector<Error> errors(sigmas_.size(), {-1, 0});
  for (size_t j = 0; j < sigmas_.size(); ++j) {
    if (truth.joints[j].weight <= 0) continue;
    const double pixels =
        std::hypot(found.joints[j].x - truth.joints[j].x, found.joints[j].y - truth.joints[j].y);
    errors[j] = {pixels, coco::joint_similarity(pixels * pixels, sigmas_[j], truth.area)};
  }
  return errors;
}

void JointErrors::add(const std::vector<Pose>& truths, const std::vector<Pose>& found) {
  for (const Pose& truth : truths) {
    const auto labelled =
        std::ranges::count_if(truth.joints, [](const auto& joint) { return joint.weight > 0; });
    if (truth.crowd || labelled == 0) continue;
    std::vector<Error> nearest;
    double most = 0;
    for (const Pose& pose : found) {
      std::vector<Error> errors = compare(truth, pose);
      double total = 0;
      for (const Error& error : errors) total += error.similarity;
      if (total < most) continue;
      most = total;
      nearest = std::move(errors);
    }
    people_.push_back(most / static_cast<double>(labelled));
    for (size_t j = 0; j < nearest.size(); ++j) {
      if (nearest[j].pixels >= 0) errors_[j].push_back(nearest[j]);
    }
  }
}

void JointErrors::write_scores(const tk::NodeWriter& results) const {
  const tk::NodeWriter mean = results["OKS"];
  if (!people_.empty())
    mean.assign(std::reduce(people_.begin(), people_.end()) / static_cast<double>(people_.size()));
  results.set("people", people_.size());
}

void JointErrors::write_table(const std::vector<std::string>& names,
                              const tk::NodeWriter& table) const {
  table.set("title", "Each joint");
  table.set("note", "Each person is held against the prediction that is most like it.");
  table.set("columns", std::array{"joint", "labelled", "mean similarity", "median error, pixels"});
  for (size_t j = 0; j < errors_.size(); ++j) {
    std::vector<Error> errors = errors_[j];
    const tk::NodeWriter row = table["rows"].append();
    row.append().assign(names.at(j));
    row.append().assign(errors.size());
    if (errors.empty()) continue;
    double total = 0;
    for (const Error& error : errors) total += error.similarity;
    row.append().assign(total / static_cast<double>(errors.size()));
    std::ranges::sort(errors, {}, &Error::pixels);
    row.append().assign(errors[errors.size() / 2].pixels);
  }
}
