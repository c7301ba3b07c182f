#include "common/boxes/cutting.hpp"
#include "toolkit/sdk.hpp"

namespace {

class TileCrop {
 public:
  explicit TileCrop(const tk::Setup& setup)
      : size_(setup.options["size"].as<int64_t>()),
        whole_(setup.options["whole"].as<double>()),
        anywhere_(setup.options["anywhere"].as<double>()) {}

  void apply(tk::Record sample, const tk::Sink& emit) const {
    tk::Random random;
    if (random.chance(whole_)) return emit(sample);
    const tk::Size image = tk::image_size(sample);
    const std::vector<tk::Box> boxes = to_boxes(sample["boxes"]);
    std::optional<tk::Box> object;
    if (!boxes.empty() && !random.chance(anywhere_))
      object = boxes[random.below(std::ssize(boxes))];
    const auto place = [&](int64_t extent, double center) {
      const int64_t room = std::max<int64_t>(extent - size_, 0);
      const int64_t first =
          object ? std::clamp<int64_t>(std::llround(center) - random.below(size_), 0, room)
                 : random.below(room + 1);
      return std::pair(first, std::min(first + size_, extent));
    };
    const auto [left, right] = place(image.width, object.value_or(tk::Box()).center_x());
    const auto [top, bottom] = place(image.height, object.value_or(tk::Box()).center_y());
    for (tk::Field& field : sample.fields()) {
      if (field.role == TK_ROLE_KEYPOINTS)
        throw tk::BadInput("it cannot cut the keypoints '", field.name, "'");
      if (!tk::is_dense(field)) continue;
      field.tensor = field.tensor.slice(1, top, bottom).slice(2, left, right);
      sample.set(field);
    }
    const tk::Box window{static_cast<double>(left), static_cast<double>(top),
                         static_cast<double>(right), static_cast<double>(bottom)};
    common::cut_objects(sample, window);
    tk::move_geometry(sample, {.shift_x = -window.x0, .shift_y = -window.y0});
    emit(sample);
  }

 private:
  int64_t size_;
  double whole_;
  double anywhere_;
};

}  // namespace

TK_PLUGIN(tk::transform<TileCrop>("tile_crop"))
