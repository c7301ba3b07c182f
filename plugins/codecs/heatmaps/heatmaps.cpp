#include "common/poses/joint_maps.hpp"
#include "common/poses/skeleton.hpp"
#include "dark.hpp"
#include "suppression.hpp"
#include "toolkit/sdk.hpp"
#include "toolkit/sdk/geometry.hpp"

namespace {

using common::Joint;
using common::Joints;
using common::MapNorm;
using common::Pose;
using tk::Tensor;

constexpr int64_t kStride = 4;

Tensor as_rows(const Tensor& maps) { return reshape(maps, {maps.size(0), maps.size(1), -1}); }

/// 1 for a cell from the third to the last but one, else 0.
Tensor is_inner(const Tensor& cells, int64_t count) {
  return to(cells > 1, TK_INT64) * to(cells < static_cast<double>(count - 1), TK_INT64);
}

// These two take maps [B, J, h, w], and give [B, J, 3]: x and y in cells, and the score.

/// Each peak, moved by DARK or else a quarter of a cell towards its higher neighbours.
Tensor refined_peak_cells(const Tensor& maps, bool dark) {
  const int64_t width = maps.size(3);
  const Tensor rows = as_rows(maps);
  const Tensor highest = argmax(rows, 2, true);  // [B, J, 1]
  const Tensor score = gather(rows, 2, highest);
  const Tensor cell = dark ? highest : highest * to(score > 0, TK_INT64);
  const Tensor y = floor_divide(cell, width);
  const Tensor x = cell - y * width;
  if (dark) return tk::cat({tk::cat({x, y}, 2) + heatmaps::dark_shifts(maps, x, y), score}, 2);
  // A peak near the border is its own neighbour, and so stays.
  const Tensor inner = is_inner(x, width) * is_inner(y, maps.size(2));
  const auto shift = [&](const Tensor& step) {
    return 0.25 * sign(gather(rows, 2, cell + step) - gather(rows, 2, cell - step));
  };
  return tk::cat({x + shift(inner), y + shift(inner * width), score}, 2);
}

Tensor expected_cells(const Tensor& maps, MapNorm norm) {
  const Tensor p = to_distributions(maps, norm);
  const auto expected = [&](int64_t axis, int64_t other) {
    return unsqueeze(sum(sum(p, {other}) * common::cell_numbers(p.size(axis)), {2}), 2);
  };
  const Tensor rows = as_rows(maps);
  const Tensor peak = sigmoid(gather(rows, 2, argmax(rows, 2, true)));
  return tk::cat({expected(3, 2), expected(2, 3), norm == MapNorm::kSigmoid ? peak : 0 * peak + 1},
                 2);
}

class Heatmaps {
 public:
  explicit Heatmaps(const tk::Setup& setup)
      : skeleton_(common::Skeleton::from(setup.description)),
        sigma_(setup.options["sigma"].as<double>()),
        unbiased_(setup.options["unbiased"].as<bool>()),
        dark_(setup.options["refinement"].as<std::string>() == "dark"),
        oks_nms_(setup.options["oks_nms"].as<bool>()),
        parametric_nms_(setup.options["parametric_nms"].as<bool>()) {
    if (const auto norm = setup.options["integral"].as<std::string>(); norm != "none")
      integral_ = norm == "sigmoid"   ? MapNorm::kSigmoid
                  : norm == "softmax" ? MapNorm::kSoftmax
                                      : MapNorm::kDivideSum;
    if (setup.options["flip_test"].as<bool>() && !skeleton_.mirrors)
      throw tk::BadInput("flip_test needs a skeleton that knows its left and right; do without it");
    if (oks_nms_ && skeleton_.sigmas.empty())
      throw tk::BadInput("oks_nms needs a skeleton with sigmas");
    if (parametric_nms_ && scored_joints() != 17 && scored_joints() != 26)
      throw tk::BadInput("parametric_nms is tuned for 17 or 26 joints, not ", scored_joints(),
                         "; use oks_nms");
  }

  void encode(tk::Record& sample) const {
    const tk::Size input = tk::image_size(sample);
    const tk::Size size{input.height / kStride, input.width / kStride};
    Joints joints = only_pose(sample).joints;
    for (Joint& joint : joints) {
      joint.x /= pixels_per_cell(size.width);
      joint.y /= pixels_per_cell(size.height);
    }
    if (integral_) {
      std::vector<double> cells;
      for (const auto& [x, y, weight] : joints) cells.insert(cells.end(), {x, y, weight});
      sample.set("joint_cells", to(Tensor::from(cells, {skeleton_.size(), 3}), TK_FLOAT32),
                 TK_ROLE_PLAIN, TK_BATCH_STACK);
      sample.set("joint_norm", Tensor::from<uint8_t>({static_cast<uint8_t>(*integral_)}),
                 TK_ROLE_PLAIN, TK_BATCH_STACK);
      return;
    }
    const auto maps = Tensor::create<float>({skeleton_.size(), size.height, size.width});
    const auto weights = Tensor::create<float>({skeleton_.size(), 1, 1});
    for (int64_t j = 0; j < skeleton_.size(); ++j)
      weights[j] =
          joints[j].weight > 0 && draw(joints[j], size, &maps[j * size.height * size.width]) ? 1
                                                                                             : 0;
    sample.set("heatmaps", maps.tensor(), TK_ROLE_HEATMAP, TK_BATCH_STACK);
    sample.set("joint_weights", weights.tensor(), TK_ROLE_PLAIN, TK_BATCH_STACK);
  }

  /// The pose's score is still its detector's; `refine` completes it.
  void decode(const tk::Record& sample, const tk::Record& outputs, tk::Record& prediction) const {
    tk::Record batch;
    for (const tk::Field& field : outputs.fields())
      batch.set(field.name, field.tensor.unsqueeze(0));
    const auto found = find_joints(batch).values<double>();
    Pose pose = only_pose(sample);
    pose.joints.resize(scored_joints());
    for (size_t j = 0; j < pose.joints.size(); ++j)
      pose.joints[j] = {found[3 * j], found[3 * j + 1], found[3 * j + 2]};
    common::write_poses(prediction, {pose}, scored_joints());
  }

  void refine(tk::Record& prediction) const {
    std::vector<Pose> poses = common::read_poses(prediction);
    if (parametric_nms_) {
      poses = heatmaps::parametric_nms(poses);
    } else if (oks_nms_) {
      poses = heatmaps::oks_nms(poses, skeleton_.sigmas);
    } else {
      for (Pose& pose : poses) pose.score = heatmaps::person_score(pose);
    }
    write_poses(prediction, poses, scored_joints());
  }

  void apply_graph(const tk::Record& outputs, tk::Record& predictions) const {
    predictions.set("keypoints", find_joints(outputs) + Tensor::from<float>({0.5, 0.5, 0}));
  }

 private:
  /// [B, joints, 3]: the column and the row of each joint's pixel, and its score.
  Tensor find_joints(const tk::Record& outputs) const {
    const tk::Field output = outputs.fields().at(0);
    Tensor maps = output.tensor;
    if (maps.rank() != 4 || maps.size(1) != skeleton_.size())
      throw tk::BadInput("the model must give a map for each of the ", skeleton_.size(), " joints");
    const std::optional<tk::Field> mirrored = outputs.find(output.name + ".mirrored");
    if (mirrored && !integral_) maps = (maps + unmirrored(mirrored->tensor)) / 2;
    Tensor joints = integral_ ? expected_cells(maps, *integral_) : refined_peak_cells(maps, dark_);
    if (mirrored && integral_)
      joints = (joints + expected_cells(unmirrored(mirrored->tensor), *integral_)) / 2;
    const auto stride = [&](int64_t axis) {
      return static_cast<float>(pixels_per_cell(maps.size(axis)));
    };
    return joints.slice(1, 0, scored_joints()) * Tensor::from<float>({stride(3), stride(2), 1});
  }

  /// Along an axis of that many cells.
  double pixels_per_cell(int64_t cells) const {
    if (!unbiased_ || cells < 2) return kStride;
    return static_cast<double>(kStride * cells - 1) / static_cast<double>(cells - 1);
  }

  /// Of joined skeletons, only the first is predicted.
  int64_t scored_joints() const {
    return skeleton_.sigmas.empty() ? skeleton_.size() : std::ssize(skeleton_.sigmas);
  }

  Pose only_pose(const tk::Record& sample) const {
    const std::vector<Pose> poses = common::read_poses(sample);
    if (poses.size() != 1 || std::ssize(poses[0].joints) != skeleton_.size())
      throw tk::BadInput("each sample must be one pose of ", skeleton_.size(),
                         " joints, as pose_crop makes them");
    return poses[0];
  }

  /// For a joint in cells. False if the Gaussian lies wholly outside the map.
  bool draw(const Joint& joint, tk::Size size, float* map) const {
    const auto cell = [](double at) {
      return static_cast<int64_t>(std::clamp(at + 0.5, -1e9, 1e9));
    };
    const int64_t x = cell(joint.x);
    const int64_t y = cell(joint.y);
    const auto reach = static_cast<int64_t>(3 * sigma_);
    if (x - reach >= size.width || y - reach >= size.height || std::min(x, y) + reach + 1 < 0)
      return false;
    for (int64_t row = std::max<int64_t>(0, y - reach); row <= std::min(size.height - 1, y + reach);
         ++row) {
      for (int64_t column = std::max<int64_t>(0, x - reach);
           column <= std::min(size.width - 1, x + reach); ++column) {
        const double dx =
            static_cast<double>(column) - (unbiased_ ? joint.x : static_cast<double>(x));
        const double dy = static_cast<double>(row) - (unbiased_ ? joint.y : static_cast<double>(y));
        const double square = dx * dx + dy * dy;
        map[row * size.width + column] =
            static_cast<float>(std::exp(-square / (2 * sigma_ * sigma_)));
      }
    }
    return true;
  }

  /// Mirrored back, with left and right swapped. Unless the maps are unbiased, they also move a
  /// cell to the right: a cell stands for the first of its four pixels, which a mirror makes the
  /// last.
  Tensor unmirrored(const Tensor& maps) const {
    const Tensor back = index_select(flip(maps, {-1}), -3, Tensor::from(skeleton_.mirrored()));
    return unbiased_ ? back : tk::cat({slice(back, -1, 0, 1), slice(back, -1, 0, -1)}, -1);
  }

  common::Skeleton skeleton_;
  double sigma_;
  bool unbiased_;
  bool dark_;
  bool oks_nms_;
  bool parametric_nms_;
  std::optional<MapNorm> integral_;
};

}  // namespace

TK_PLUGIN(tk::codec<Heatmaps>("heatmaps"))
