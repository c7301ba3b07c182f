#include <opencv2/imgproc.hpp>

#include "antialias.hpp"
#include "common/images/opencv.hpp"
#include "toolkit/sdk.hpp"
#include "toolkit/sdk/geometry.hpp"

namespace {

void resize_nearest(const cv::Mat& from, cv::Mat& to) {
  cv::resize(from, to, to.size(), 0, 0, cv::INTER_NEAREST_EXACT);
}

void resize_bilinear(const cv::Mat& from, cv::Mat& to) { cv::resize(from, to, to.size()); }

class Resize {
 public:
  explicit Resize(const tk::Setup& setup)
      : size_(tk::parse_size(setup.description["input_size"], "input_size")),
        antialias_(setup.options["antialias"].as<bool>()),
        soft_masks_(setup.options["soft_masks"].as<bool>()),
        draft_(setup.options["draft"].as<bool>()) {
    common::disable_opencv_threads();
  }

  void apply(tk::Record sample, const tk::Sink& emit) const {
    const tk::Size old = tk::image_size(sample);
    for (tk::Field& field : sample.fields()) {
      if (!tk::is_dense(field)) continue;
      field.tensor = resized(field);
      sample.set(field);
    }
    tk::move_geometry(
        sample, {.scale_x = static_cast<double>(size_.width) / static_cast<double>(old.width),
                 .scale_y = static_cast<double>(size_.height) / static_cast<double>(old.height)});
    emit(sample);
  }

 private:
  tk::Tensor resized(const tk::Field& field) const {
    if (draft_ && field.role == TK_ROLE_IMAGE)
      return blended(draft(field.tensor, {2 * size_.height, 2 * size_.width}));
    if (!tk::holds_classes(field)) return blended(field.tensor);
    if (!soft_masks_) return common::map_planes(field.tensor, size_, resize_nearest);
    return blended(to(field.tensor > 0, TK_UINT8) * 255) / 255;
  }

  tk::Tensor blended(const tk::Tensor& dense) const {
    if (!antialias_) return common::map_planes(dense, size_, resize_bilinear);
    if (dense.dtype() == TK_UINT8) return resize_antialiased(dense, size_);
    static const tk::Operation filter("aten::_upsample_bilinear2d_aa");
    const tk::Tensor batch =
        filter(unsqueeze(to(dense, TK_FLOAT32), 0), tk::Shape{size_.height, size_.width}, false);
    return reshape(batch, {dense.size(0), size_.height, size_.width});
  }

  tk::Size size_;
  bool antialias_;
  bool soft_masks_;
  bool draft_;
};

}  // namespace

TK_PLUGIN(tk::transform<Resize>("resize"))
