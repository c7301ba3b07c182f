#include "survey.hpp"

#include <complex>

#include "common/poses/poses.hpp"

namespace pose_planner {
namespace {

constexpr double kShareOfACrop = 0.6;
/// Fewer angles may well seem to agree, or not to, by chance.
constexpr size_t kEnoughAngles = 20;
constexpr double kLeastAgreement = 0.3;

/// The direction in which the labelled joints spread most, as twice its angle, so that a mirror
/// image or a half turn of an upright object agrees with it. Its length is from 0, for joints that
/// spread alike in all directions, to 1 for joints on a line.
std::complex<double> axis_of(const common::Joints& labelled) {
  std::complex<double> centre;
  for (const common::Joint& joint : labelled)
    centre += std::complex(joint.x, joint.y) / static_cast<double>(labelled.size());
  std::complex<double> axis;
  double spread = 0;
  for (const common::Joint& joint : labelled) {
    const std::complex<double> offset = std::complex(joint.x, joint.y) - centre;
    axis += offset * offset;
    spread += std::norm(offset);
  }
  return spread > 0 ? axis / spread : 0;
}

bool lie_at_any_angle(std::vector<std::complex<double>> axes) {
  std::erase_if(axes, [](const auto& axis) { return std::abs(axis) < kLeastAgreement; });
  std::complex<double> sum;
  for (const auto& axis : axes) sum += axis / std::abs(axis);
  return axes.size() >= kEnoughAngles &&
         std::abs(sum) < kLeastAgreement * static_cast<double>(axes.size());
}

}  // namespace

Survey::Survey(const std::vector<tk::Record>& samples) {
  const std::vector<tk::Size> sizes = common::image_sizes(samples);
  std::vector<double> aspects;
  std::vector<double> shares;
  std::vector<std::complex<double>> axes;
  for (size_t i = 0; i < sizes.size(); ++i) {
    for (common::Pose pose : common::read_poses(samples[i])) {
      std::erase_if(pose.joints, [](const common::Joint& joint) { return joint.weight <= 0; });
      if (pose.joints.empty() || pose.box.empty()) continue;
      boxes.push_back(pose.box);
      aspects.push_back(pose.box.width() / pose.box.height());
      shares.push_back(pose.box.area() / static_cast<double>(sizes[i].height * sizes[i].width));
      axes.push_back(axis_of(pose.joints));
    }
  }
  if (boxes.empty()) return;
  aspect = common::quantile(aspects, 0.5);
  is_cropped = common::quantile(shares, 0.1) >= kShareOfACrop;
  is_turned = lie_at_any_angle(axes);
}

}  // namespace pose_planner
