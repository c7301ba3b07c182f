#include <opencv2/imgproc.hpp>

#include "antialias.hpp"
#include "common/images/letterbox.hpp"
#include "common/images/opencv.hpp"
#include "in_graph.hpp"
#include "toolkit/sdk.hpp"
#include "toolkit/sdk/geometry.hpp"

namespace {

void resize_nearest(const cv::Mat& from, cv::Mat& to) {
  cv::resize(from, to, to.size(), 0, 0, cv::INTER_NEAREST_EXACT);
}

void resize_bilinear(const cv::Mat& from, cv::Mat& to) { cv::resize(from, to, to.size()); }

/// As transformers has it: the longer side is rounded down, and a shortened shorter one to even.
tk::Size by_shorter_side(tk::Size old, int64_t wanted, int64_t most) {
  const auto shorter = static_cast<double>(std::min(old.height, old.width));
  const auto longer = static_cast<double>(std::max(old.height, old.width));
  auto side = static_cast<double>(wanted);
  if (longer / shorter * side > static_cast<double>(most))
    side = static_cast<double>(most) * shorter / longer;
  if (std::nearbyint(side) == shorter) return old;
  const auto low = std::max<int64_t>(std::llrint(side), 1);
  const auto high = std::max(static_cast<int64_t>(side * longer / shorter), low);
  return old.width < old.height ? tk::Size{high, low} : tk::Size{low, high};
}

class Resize {
 public:
  explicit Resize(const tk::Setup& setup)
      : antialias_(setup.options["antialias"].as<bool>()),
        floats_(setup.options["floats"].as<bool>()),
        soft_masks_(setup.options["soft_masks"].as<bool>()),
        draft_(setup.options["draft"].as<bool>()),
        letterbox_(setup.options["letterbox"].as<bool>()),
        classes_(static_cast<int64_t>(setup.description["classes"].size())) {
    if (setup.description["input_size"] || setup.options["sides"].size() == 0) {
      frame_ = tk::parse_size(setup.description["input_size"], "input_size");
    } else {
      sides_ = setup.options["sides"].list<int64_t>();
      if (sides_.size() != 2) throw tk::BadInput("sides must be the shorter side and the longest");
    }
    setup.describe.set("resizes", true);
    common::disable_opencv_threads();
  }

  void apply(tk::Record sample, const tk::Sink& emit) const {
    const tk::Size old = tk::image_size(sample);
    const bool pads = letterbox_ && sides_.empty();
    tk::Size size = pads ? common::fitted_into(old, frame_) : frame_;
    if (!sides_.empty()) size = by_shorter_side(old, sides_[0], sides_[1]);
    for (tk::Field& field : sample.fields()) {
      if (!tk::is_dense(field)) continue;
      field.tensor = resized(field, size);
      if (pads) {
        field.tensor =
            pad(field.tensor, {0, frame_.width - size.width, 0, frame_.height - size.height},
                common::blank_of(field));
      }
      sample.set(field);
    }
    if (pads) sample.set("unpadded_size", tk::Tensor::from<int64_t>({size.height, size.width}));
    tk::move_geometry(
        sample, {.scale_x = static_cast<double>(size.width) / static_cast<double>(old.width),
                 .scale_y = static_cast<double>(size.height) / static_cast<double>(old.height)});
    emit(sample);
  }

  void apply_graph(const tk::Record& batch, tk::Record& outputs) const {
    in_graph(batch).apply(batch, outputs);
  }

  void restore_graph(const tk::Record& batch, tk::Record& predictions) const {
    in_graph(batch).restore(batch, predictions);
  }

 private:
  GraphResizing in_graph(const tk::Record& batch) const {
    if (!sides_.empty()) {
      throw tk::BadInput(
          "a graph resizes to one size, and this network's size follows each image's shape; "
          "choose one with --input-size, and to keep the shape add --set "
          "transforms.resize.letterbox=true");
    }
    return {.frame = frame_,
            .letterbox = letterbox_,
            .antialias = antialias_,
            .rounds = !floats_ && batch.text("image_type") == "uint8",
            .classes = classes_};
  }

  tk::Tensor resized(const tk::Field& field, tk::Size size) const {
    if (field.role == TK_ROLE_IMAGE) {
      const tk::Tensor image =
          draft_ ? draft(field.tensor, {2 * size.height, 2 * size.width}) : field.tensor;
      return blended(floats_ ? to(image, TK_FLOAT32) : image, size);
    }
    if (!tk::holds_classes(field)) return blended(field.tensor, size);
    if (!soft_masks_) return common::map_planes(field.tensor, size, resize_nearest);
    return blended(to(field.tensor > 0, TK_UINT8) * 255, size) / 255;
  }

  tk::Tensor blended(const tk::Tensor& dense, tk::Size size) const {
    // OpenCV's weights differ from PyTorch's in their last digits.
    if (floats_ && !antialias_ && dense.dtype() == TK_FLOAT32)
      return upsample_bilinear2d(dense.unsqueeze(0), {size.height, size.width}, false).squeeze(0);
    const bool stays = dense.size(1) == size.height && dense.size(2) == size.width;
    if (!antialias_ || (stays && dense.dtype() == TK_UINT8))
      return common::map_planes(dense, size, resize_bilinear);
    if (dense.dtype() == TK_UINT8) return resize_antialiased(dense, size);
    static const tk::Operation filter("aten::_upsample_bilinear2d_aa");
    const tk::Tensor batch =
        filter(unsqueeze(to(dense, TK_FLOAT32), 0), tk::Shape{size.height, size.width}, false);
    return reshape(batch, {dense.size(0), size.height, size.width});
  }

  tk::Size frame_;
  tk::Shape sides_;  ///< Empty if there is a frame.
  bool antialias_;
  bool floats_;
  bool soft_masks_;
  bool draft_;
  bool letterbox_;
  int64_t classes_;
};

}  // namespace

TK_PLUGIN(tk::transform<Resize>("resize"))
