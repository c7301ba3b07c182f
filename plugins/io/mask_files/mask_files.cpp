#include "common/opencv.hpp"
#include "common/picture.hpp"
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

  void write(const tk::Record& source, const tk::Record& prediction) const {
    const auto values = sigmoid(prediction["mask_logits"]).values<float>();
    const cv::Mat probability = common::planes(values).at(0);
    const std::string name = source.text("stem") + ".png";
    save(source, folder_ / name, probability > score_threshold_);
    if (probabilities_ == "none") return;

    double low = 0;
    double high = 1;
    if (probabilities_ == "stretched") cv::minMaxLoc(probability, &low, &high);
    const double gain = 255 / (high - low + 1e-8);
    cv::Mat grey;
    cv::Mat(probability - low).convertTo(grey, CV_8U, gain);
    save(source, folder_ / "probabilities" / name, grey);
  }

 private:
  /// Results are named like the inputs, and would replace them, or their neighbours.
  static void save(const tk::Record& source, const fs::path& file, const cv::Mat& pixels) {
    for (const char* key : {"path", "mask_path"}) {
      const fs::path input = source.text(key);
      std::error_code absent;
      if (!input.empty() &&
          fs::equivalent(fs::absolute(input).parent_path(), file.parent_path(), absent)) {
        throw tk::BadInput(file.string(), " would be written beside ", input.string(),
                           "; choose another --out");
      }
    }
    common::write_picture(file, pixels);
  }

  fs::path folder_;
  double score_threshold_;
  std::string probabilities_;
};

}  // namespace

TK_PLUGIN(tk::writer<MaskFiles>("mask_files"))
