#include "fingerprint.hpp"

#include <cmath>

#include "common/volumes/grid.hpp"

namespace unet_planner {
namespace {

constexpr double kAnisotropy = 3;

Case case_of(const tk::Record& sample, size_t classes, const common::AxisOrder& order) {
  const auto shape = sample["image.shape"].values<int64_t>();
  const auto moments = sample["mask.moments"].values<double>();
  const common::Point spacing = common::world_of(sample).value_or(common::Matrix()).spacing();
  const size_t axes = shape.size() - 1;
  Case made{
      .spacing = {}, .shape = {}, .cropped = {}, .structures = std::vector<Structure>(classes)};
  for (size_t i = axes; i-- > 0;) {
    const size_t from = order.from[i];
    const auto size = static_cast<double>(shape[axes - from]);
    made.spacing.push_back(spacing[from]);
    made.shape.push_back(size);
    made.cropped.push_back(size);
    if (sample.has("image.nonzero")) {
      const auto bounds = sample["image.nonzero"].values<double>();
      made.cropped.back() = bounds[2 * axes - 1 - from] - bounds[axes - 1 - from];
    }
    for (size_t k = 0; k < classes; ++k) {
      const std::span<const double> own = moments.subspan(5 * (k + 1), 5);
      const double center = own[2 + from] / std::max(own[0], 1.0) + 0.5;
      made.structures[k].voxels = own[0];
      made.structures[k].overlapped = own[1];
      made.structures[k].center.push_back(order.reversed[i] ? size - center : center);
    }
  }
  return made;
}

template <class Value>
double percentile_over(const std::vector<Case>& cases, double percent, const Value& value) {
  std::vector<double> values(cases.size());
  std::ranges::transform(cases, values.begin(), value);
  return percentile(values, percent);
}

}  // namespace

double percentile(std::vector<double> values, double percent) {
  std::ranges::sort(values);
  const double place = percent / 100 * static_cast<double>(values.size() - 1);
  const auto lower = static_cast<size_t>(place);
  return std::lerp(values[lower], values[std::min(lower + 1, values.size() - 1)],
                   place - std::floor(place));
}

Fingerprint::Fingerprint(const std::vector<tk::Record>& samples, size_t classes, Axes axes) {
  for (const tk::Record& sample : samples) {
    if (!sample.has("image.shape") || !sample.has("mask.moments") || classes > 254) continue;
    const std::optional<common::Matrix> world = common::world_of(sample);
    has_geometry_ = has_geometry_ && world;
    const bool turns = world && axes == Axes::kPatient;
    cases_.push_back(
        case_of(sample, classes, turns ? common::AxisOrder::nearest(*world) : common::AxisOrder()));
  }
}

double Fingerprint::cropped_share() const {
  return percentile_over(cases_, 50,
                         [](const Case& one) { return product(one.cropped) / product(one.shape); });
}

void Fingerprint::crop() {
  for (Case& one : cases_) one.shape = one.cropped;
}

void Fingerprint::transpose(const std::vector<int64_t>& order) {
  const auto turn = [&](Lengths& values) {
    const Lengths former = values;
    for (size_t i = 0; i < order.size(); ++i) values[i] = former[order[i]];
  };
  for (Case& one : cases_) {
    for (Lengths* values : {&one.spacing, &one.shape, &one.cropped}) turn(*values);
    for (Structure& structure : one.structures) turn(structure.center);
  }
}

Lengths Fingerprint::target_spacing() const {
  Lengths spacing;
  Lengths shape;
  for (size_t i = 0; i < axes(); ++i) {
    spacing.push_back(percentile_over(cases_, 50, [&](const Case& one) { return one.spacing[i]; }));
    shape.push_back(percentile_over(cases_, 50, [&](const Case& one) { return one.shape[i]; }));
  }
  const size_t thick = std::ranges::max_element(spacing) - spacing.begin();
  double other_spacing = 0;
  double other_size = INFINITY;
  for (size_t i = 0; i < axes(); ++i) {
    if (i == thick) continue;
    other_spacing = std::max(other_spacing, spacing[i]);
    other_size = std::min(other_size, shape[i]);
  }
  if (spacing[thick] > kAnisotropy * other_spacing && kAnisotropy * shape[thick] < other_size) {
    const double fine =
        percentile_over(cases_, 10, [&](const Case& one) { return one.spacing[thick]; });
    spacing[thick] = fine < other_spacing ? other_spacing + 1e-5 : fine;
  }
  return spacing;
}

Lengths Fingerprint::median_shape(const Lengths& spacing) const {
  Lengths shape;
  for (size_t i = 0; i < axes(); ++i) {
    shape.push_back(percentile_over(cases_, 50, [&](const Case& one) {
      return std::max(1.0, std::nearbyint(one.spacing[i] / spacing[i] * one.shape[i]));
    }));
  }
  return shape;
}

double Fingerprint::median_volume(size_t k) const {
  std::vector<double> volumes;
  for (const Case& one : cases_) {
    if (one.structures[k].voxels > 0)
      volumes.push_back(one.structures[k].voxels * product(one.spacing));
  }
  return volumes.empty() ? 0 : percentile(volumes, 50);
}

}  // namespace unet_planner
