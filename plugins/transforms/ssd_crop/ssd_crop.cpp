#include <cmath>
#include <optional>

#include "common/boxes/objects.hpp"
#include "common/instances/object_masks.hpp"
#include "toolkit/sdk.hpp"
#include "toolkit/sdk/geometry.hpp"

namespace {

using common::Object;
using tk::Box;

constexpr int kTries = 50;
constexpr double kMostAspect = 2;
constexpr double kOverlapBand = 0.2;

bool holds_center(const Box& window, const Box& box) {
  return window.x0 < box.center_x() && box.center_x() < window.x1 && window.y0 < box.center_y() &&
         box.center_y() < window.y1;
}

/// The published recipe's test. `level` is no minimum overlap: a window fails only if it overlaps
/// one object by less than that and another by more than the band above it.
bool is_acceptable(const Box& window, const std::vector<Object>& objects, double level) {
  double least = 1;
  double most = 0;
  bool keeps_one = false;
  for (const Object& object : objects) {
    const double overlap = iou(window, object.box);
    if (overlap == 0 || object.ignored()) continue;
    least = std::min(least, overlap);
    most = std::max(most, overlap);
    keeps_one = keeps_one || holds_center(window, object.box);
  }
  return keeps_one && !(least < level && most > level + kOverlapBand);
}

void crop(tk::Record& sample, const Box& window, const std::vector<Object>& objects) {
  const std::vector<Box> left = common::boxes_within(sample, tk::to_boxes(sample["boxes"]), window);
  std::vector<int64_t> kept;
  for (int64_t i = 0; i < std::ssize(objects); ++i) {
    if (holds_center(window, objects[i].box) && !left[i].empty()) kept.push_back(i);
  }
  tk::keep_objects(sample, kept);
  for (tk::Field& field : sample.fields()) {
    if (tk::is_dense(field)) {
      field.tensor = slice(field.tensor, 1, std::lround(window.y0), std::lround(window.y1));
      field.tensor = slice(field.tensor, 2, std::lround(window.x0), std::lround(window.x1));
    } else if (field.role == TK_ROLE_BOXES) {
      field.tensor =
          tk::to_tensor(common::boxes_within(sample, tk::to_boxes(field.tensor), window));
    }
    sample.set(field);
  }
  common::clip_object_masks(sample, window);
  tk::move_geometry(sample, {.shift_x = -window.x0, .shift_y = -window.y0});
}

class SsdCrop {
 public:
  explicit SsdCrop(const tk::Setup& setup)
      : levels_(setup.options["overlap_levels"].list<double>()),
        min_side_(setup.options["min_side"].as<double>()) {}

  void apply(tk::Record sample, const tk::Sink& emit) const {
    const std::vector<Object> objects = common::read_objects(sample);
    if (const auto window = choose_window(tk::image_size(sample), objects))
      crop(sample, *window, objects);
    emit(sample);
  }

 private:
  std::optional<Box> choose_window(tk::Size size, const std::vector<Object>& objects) const {
    tk::Random random;
    const int64_t choice = random.below(std::ssize(levels_) + 1);
    if (choice == std::ssize(levels_)) return std::nullopt;
    const auto full_width = static_cast<double>(size.width);
    const auto full_height = static_cast<double>(size.height);
    for (int attempt = 0; attempt < kTries; ++attempt) {
      const double width = full_width * random.uniform(min_side_, 1);
      const double height = full_height * random.uniform(min_side_, 1);
      if (height > kMostAspect * width || width > kMostAspect * height) continue;
      const double left = random.uniform(0, full_width - width);
      const double top = random.uniform(0, full_height - height);
      const Box window{std::floor(left), std::floor(top), std::floor(left + width),
                       std::floor(top + height)};
      if (is_acceptable(window, objects, levels_[choice])) return window;
    }
    return std::nullopt;
  }

  std::vector<double> levels_;
  double min_side_;
};

}  // namespace

TK_PLUGIN(tk::transform<SsdCrop>("ssd_crop"))
