#include <set>

#include "common/masks.hpp"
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
    for (const fs::path& file : common::files_in(folder_, ""))
      earlier_.insert(file.stem().string());
  }

  void write(const tk::Record& source, const tk::Record& prediction) const {
    const auto values = sigmoid(prediction["mask_logits"]).values<float>();
    const cv::Mat probability = common::planes(values).at(0);
    protect_truth(source);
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
  /// In the masks/ beside a dataset's images/, a file of this name is that image's label.
  void protect_truth(const tk::Record& source) const {
    if (!earlier_.contains(source.text("stem"))) return;
    const fs::path root = fs::absolute(source.text("path")).parent_path().parent_path();
    const std::optional<fs::path> masks = common::child_folder(root, "mask");
    if (masks && fs::equivalent(*masks, folder_) && common::child_folder(root, "image")) {
      throw tk::BadInput(folder_.string(), " holds the mask of ", source.text("path"),
                         "; choose another --out");
    }
  }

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
  std::set<std::string> earlier_;  ///< The stems that were in the folder before.
  double score_threshold_;
  std::string probabilities_;
};

}  // namespace

TK_PLUGIN(tk::writer<MaskFiles>("mask_files"))
