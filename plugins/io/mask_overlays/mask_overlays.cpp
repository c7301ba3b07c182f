#include <opencv2/imgproc.hpp>

#include "common/picture.hpp"
#include "toolkit/sdk.hpp"

namespace {

cv::Mat above(const tk::Tensor& map, double threshold) {
  const auto values = map.values<float>();
  return common::planes(values).at(0) > threshold;
}

void outline(cv::Mat& picture, const cv::Mat& region, const cv::Scalar& color) {
  std::vector<std::vector<cv::Point>> contours;
  cv::findContours(region, contours, cv::RETR_LIST, cv::CHAIN_APPROX_SIMPLE);
  cv::drawContours(picture, contours, -1, color,
                   std::max(1, std::max(picture.cols, picture.rows) / 300), cv::LINE_AA);
}

class MaskOverlays {
 public:
  explicit MaskOverlays(const tk::Setup& setup)
      : folder_(common::fs::path(setup.path) / "overlays"),
        score_threshold_(setup.options["score_threshold"].as<double>()) {
    common::disable_opencv_threads();
  }

  void write(const tk::Record& source, const tk::Record& prediction) const {
    const bool predicted = prediction.has("mask_logits");
    const cv::Mat region = predicted ? above(sigmoid(prediction["mask_logits"]), score_threshold_)
                                     : above(prediction["mask"], 0.5);
    const cv::Scalar green(80, 255, 0);
    cv::Mat picture = common::picture_of(source);
    cv::Mat(picture * 0.7 + green * 0.3).copyTo(picture, region);
    outline(picture, region, green);
    if (predicted && source.has("mask"))
      outline(picture, above(source["mask"], 0.5), cv::Scalar::all(255));
    common::write_picture(folder_ / (source.text("stem") + ".jpg"), picture);
  }

 private:
  common::fs::path folder_;
  double score_threshold_;
};

}  // namespace

TK_PLUGIN(tk::writer<MaskOverlays>("mask_overlays"))
