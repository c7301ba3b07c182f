// Within this file, whole numbers are pixel centres, as they are for joints and for OpenCV.
#include <numbers>

#include <opencv2/imgproc.hpp>

#include "common/images/opencv.hpp"
#include "common/poses/poses.hpp"
#include "common/poses/skeleton.hpp"
#include "common/volumes/grid.hpp"
#include "toolkit/sdk.hpp"

namespace {

using common::Joint;
using common::Matrix;
using common::Pose;
using tk::Box;

/// What is cut out: its centre, and its width in the source.
struct Window {
  double x;
  double y;
  double width;
  double radians = 0;
  bool mirrored = false;
};

tk::Affine to_affine(const Matrix& map) {
  const auto& [x, y, z] = map.rows;
  return {x[0], x[1], x[3], y[0], y[1], y[3]};
}

/// A part of the box, or the box with its sides moved as the errors of a detector move them.
Box jittered(const Box& box, tk::Size image, tk::Random& random) {
  const double width = box.width();
  const double height = box.height();
  if (const double share = random.uniform(); share > 0.85) {
    const double x = box.x0 + random.uniform() * (1 - share) * width;
    const double y = box.y0 + random.uniform() * (1 - share) * height;
    return {x, y, x + share * width + 1, y + share * height + 1};
  }
  const auto right = static_cast<double>(image.width - 3);
  const auto bottom = static_cast<double>(image.height - 3);
  Box moved;
  moved.x0 = std::max(1.0, std::min(box.x0 + random.normal(-0.0142, 0.1158) * width, right));
  moved.y0 = std::max(1.0, std::min(box.y0 + random.normal(0.0043, 0.068) * height, bottom));
  moved.x1 =
      std::min(std::max(moved.x0 + 2, box.x1 + random.normal(0.0154, 0.1337) * width), right);
  moved.y1 =
      std::min(std::max(moved.y0 + 2, box.y1 + random.normal(-0.0013, 0.0711) * height), bottom);
  return moved;
}

/// Bilinear, and black beyond the centres of the outer pixels. cv::warpAffine would round each
/// place to a 32nd of a pixel, which changes a joint's score in its third digit.
template <class T>
void warp_exactly(const cv::Mat& from, const tk::Affine& to_source, cv::Mat& to) {
  const auto [a, b, c, d, e, f] = to_source;
  for (int row = 0; row < to.rows; ++row) {
    T* const out = to.ptr<T>(row);
    for (int column = 0; column < to.cols; ++column) {
      const double x = a * column + b * row + c;
      const double y = d * column + e * row + f;
      if (!(x >= 0 && y >= 0 && x <= from.cols - 1 && y <= from.rows - 1)) continue;
      const auto left = static_cast<int>(x);
      const auto top = static_cast<int>(y);
      const auto along = [&, right = std::min(left + 1, from.cols - 1)](const T* line) {
        return line[left] + (x - left) * (line[right] - line[left]);
      };
      const double above = along(from.ptr<T>(top));
      const double below = along(from.ptr<T>(std::min(top + 1, from.rows - 1)));
      out[column] = cv::saturate_cast<T>(above + (y - top) * (below - above));
    }
  }
}

class PoseCrop {
 public:
  explicit PoseCrop(const tk::Setup& setup)
      : size_(tk::parse_size(setup.description["input_size"], "input_size")),
        aspect_(static_cast<double>(size_.width) / static_cast<double>(size_.height)),
        skeleton_(common::Skeleton::from(setup.description)),
        flip_(skeleton_.mirrors ? setup.options["flip"].as<double>() : 0),
        radians_(setup.options["degrees"].as<double>() * std::numbers::pi / 180),
        scale_(setup.options["scale"].as<double>()),
        half_body_(setup.options["half_body"].as<double>()),
        half_body_joints_(setup.options["half_body_joints"].as<size_t>()),
        jitter_(setup.options["jitter"].as<bool>()),
        unbiased_(setup.options["unbiased"].as<bool>()) {
    common::disable_opencv_threads();
  }

  void apply(const tk::Record& source, const tk::Sink& emit) const {
    const tk::Size image = tk::image_size(source);
    tk::Random random;
    for (const Pose& person : people_in(source)) {
      // An annotated box ends with its last pixel. A detector's is taken as it is.
      Box box = person.box;
      if (!unbiased_ && !source.has("scores")) box = {box.x0, box.y0, box.x1 - 1, box.y1 - 1};
      const bool training = tk::context()->mode == TK_MODE_TRAIN;
      if (training && jitter_) box = jittered(box, image, random);
      const Window window{box.center_x(), box.center_y(), 1.25 * width_for(box)};
      emit(cut(source, person, training ? augmented(window, person, random) : window));
    }
  }

 private:
  std::vector<Pose> people_in(const tk::Record& source) const {
    if (source.has("keypoints")) return common::read_poses(source);
    if (!source.has("boxes")) {
      tk::log(TK_INFO, "Without --detector, each whole image is taken for one person");
      const auto [width, height, depth] = common::to_point(common::extent_of(source["image"]));
      return {{common::Joints(skeleton_.size()), {0, 0, width, height}}};
    }
    std::vector<Pose> people;
    for (const Box& box : tk::to_boxes(source["boxes"])) {
      const double score =
          source.has("scores") ? source["scores"].values<double>()[people.size()] : 0;
      people.push_back({common::Joints(skeleton_.size()), box, score});
    }
    return people;
  }

  double width_for(const Box& box) const {
    return std::max({box.width(), box.height() * aspect_, 1.0});
  }

  void take_half_body(Window& window, const Pose& person, tk::Random& random) const {
    common::Joints upper;
    common::Joints lower;
    for (int64_t j = 0; j < skeleton_.size(); ++j) {
      if (person.joints[j].weight > 0)
        (std::ranges::count(skeleton_.upper_body, j) != 0 ? upper : lower)
            .push_back(person.joints[j]);
    }
    if (upper.size() + lower.size() <= half_body_joints_ || !random.chance(half_body_)) return;
    const common::Joints& half =
        (random.chance(0.5) && upper.size() > 2) || lower.size() <= 2 ? upper : lower;
    if (half.size() < 2) return;
    window = {0, 0, 1.5 * width_for(extent_of(half))};
    for (const Joint& joint : half) {
      window.x += joint.x / static_cast<double>(half.size());
      window.y += joint.y / static_cast<double>(half.size());
    }
  }

  Window augmented(Window window, const Pose& person, tk::Random& random) const {
    take_half_body(window, person, random);
    window.width *= std::clamp(random.normal(1, scale_), 1 - scale_, 1 + scale_);
    if (random.chance(0.6))
      window.radians = std::clamp(random.normal(0, radians_), -2 * radians_, 2 * radians_);
    window.mirrored = random.chance(flip_);
    return window;
  }

  Matrix to_crop(const Window& window) const {
    const auto [width, height, depth] = common::to_point({size_.width, size_.height, 1});
    const double zoom = width / window.width;
    Matrix rotation;
    rotation.rows[0] = {std::cos(window.radians), std::sin(window.radians), 0, 0};
    rotation.rows[1] = {-std::sin(window.radians), std::cos(window.radians), 0, 0};
    const Matrix fit = unbiased_ ? Matrix::scaling({1 - 1 / width, 1 - 1 / height, 1}) : Matrix();
    return fit * Matrix::translation({width / 2, height / 2, 0}) * rotation *
           Matrix::scaling({window.mirrored ? -zoom : zoom, zoom, 1}) *
           Matrix::translation({-window.x, -window.y, 0});
  }

  tk::Record cut(const tk::Record& source, const Pose& person, const Window& window) const {
    const Matrix map = to_crop(window);
    tk::Record sample = source;
    const auto warp = [&](const cv::Mat& from, cv::Mat& to) {
      if (!unbiased_)
        return cv::warpAffine(from, to, cv::Matx23d(to_affine(map).data()), to.size());
      const auto sample_planes =
          from.depth() == CV_8U ? warp_exactly<uint8_t> : warp_exactly<float>;
      sample_planes(from, to_affine(map.inverse()), to);
    };
    sample.set("image", common::map_planes(source["image"], size_, warp), TK_ROLE_IMAGE,
               TK_BATCH_STACK);

    Pose moved{.joints = {}, .score = person.score, .area = window.width * window.width / aspect_};
    const std::vector<int64_t> mirrored = skeleton_.mirrored();
    for (int64_t j = 0; j < skeleton_.size(); ++j) {
      const Joint& joint = person.joints[window.mirrored ? mirrored[j] : j];
      const common::Point place = map({joint.x, joint.y, 0});
      moved.joints.push_back({place[0], place[1], joint.weight});
    }
    const Box& box = person.box;
    const Matrix half = Matrix::translation({0.5, 0.5, 0});
    const Matrix by_corners = half * map * half.inverse();
    common::Joints corners;
    for (const common::Point& corner : {common::Point{box.x0, box.y0, 0},
                                        {box.x1, box.y1, 0},
                                        {box.x0, box.y1, 0},
                                        {box.x1, box.y0, 0}})
      corners.push_back({by_corners(corner)[0], by_corners(corner)[1]});
    moved.box = extent_of(corners);
    common::write_poses(sample, {moved}, skeleton_.size());

    tk::extend_to_source(sample, to_affine(by_corners.inverse()));
    return sample;
  }

  tk::Size size_;
  double aspect_;
  common::Skeleton skeleton_;
  double flip_;
  double radians_;
  double scale_;
  double half_body_;
  size_t half_body_joints_;
  bool jitter_;
  bool unbiased_;
};

}  // namespace

TK_PLUGIN(tk::transform<PoseCrop>("pose_crop"))
