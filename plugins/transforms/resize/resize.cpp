#include <opencv2/imgproc.hpp>

#include "common/geometry.hpp"
#include "common/opencv.hpp"
#include "toolkit/sdk.hpp"

namespace {

template <class T>
tk::Tensor resized_as(const tk::Tensor& dense, common::Size size, int interpolation) {
  const auto source = dense.values<T>();
  const auto result = tk::Tensor::create<T>({dense.size(0), size.height, size.width});
  const std::vector<cv::Mat> from = common::planes(source);
  std::vector<cv::Mat> to = common::planes(result);
  for (size_t i = 0; i < from.size(); ++i)
    cv::resize(from[i], to[i], to[i].size(), 0, 0, interpolation);
  return result.tensor();
}

tk::Tensor resized(const tk::Field& field, common::Size size) {
  const int interpolation = field.role == TK_ROLE_MASK ? cv::INTER_NEAREST_EXACT : cv::INTER_LINEAR;
  const tk_dtype dtype = field.tensor.dtype();
  if (dtype == TK_UINT8) return resized_as<uint8_t>(field.tensor, size, interpolation);
  return to(resized_as<float>(field.tensor, size, interpolation), dtype);
}

class Resize {
 public:
  explicit Resize(const tk::Setup& setup)
      : size_(common::parse_size(setup.description["input_size"], "input_size")) {
    common::disable_opencv_threads();
  }

  void apply(tk::Record sample, const tk::Sink& emit) const {
    const common::Size old = common::image_size(sample);
    for (tk::Field& field : sample.fields()) {
      if (!common::is_dense(field)) continue;
      field.tensor = resized(field, size_);
      sample.set(field);
    }
    common::move_geometry(
        sample, {.scale_x = static_cast<double>(size_.width) / static_cast<double>(old.width),
                 .scale_y = static_cast<double>(size_.height) / static_cast<double>(old.height)});
    emit(sample);
  }

 private:
  common::Size size_;
};

}  // namespace

TK_PLUGIN(tk::transform<Resize>("resize"))
