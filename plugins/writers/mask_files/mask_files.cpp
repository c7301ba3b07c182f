#include "common/images/picture.hpp"
#include "toolkit/sdk.hpp"

namespace {

namespace fs = common::fs;

class MaskFiles {
 public:
  explicit MaskFiles(const tk::Setup& setup)
      : folder_(setup.path),
        score_threshold_(setup.options["score_threshold"].as<double>()),
        probabilities_(setup.options["probabilities"].as<std::string>()) {
    common::disable_opencv_threads();
  }

  void write(const tk::Record& source, const tk::Record& prediction) {
    const auto values = sigmoid(prediction["mask_logits"]).values<float>();
    const cv::Mat probability = common::planes(values).at(0);
    const std::string name = source.text("stem") + ".png";
    common::write_picture(folder_ / name, probability > score_threshold_);
    if (probabilities_ == "none") return;

    double low = 0;
    double high = 1;
    if (probabilities_ == "stretched") cv::minMaxLoc(probability, &low, &high);
    const double gain = 255 / (high - low + 1e-8);
    cv::Mat grey;
    cv::Mat(probability - low).convertTo(grey, CV_8U, gain);
    common::write_picture(folder_ / "probabilities" / name, grey);
  }

 private:
  fs::path folder_;
  double score_threshold_;
  std::string probabilities_;
};

}  // namespace

TK_PLUGIN(tk::writer<MaskFiles>("mask_files"))
