#include "common/images/overlay_files.hpp"
#include "common/images/picture.hpp"
#include "paint.hpp"
#include "planes.hpp"
#include "toolkit/sdk.hpp"

namespace {

/// The first layer's class ids, from a soft mask too.
tk::Tensor ids_of(const tk::Tensor& mask) {
  const tk::Tensor first = slice(mask, 0, 0, 1);
  return mask.dtype() == TK_FLOAT32 ? to(first > 0.5, TK_UINT8) : first;
}

cv::Mat as_plane(const tk::Tensor& ids) {
  if (!ids) return {};
  const auto values = ids.values<uint8_t>();
  return common::planes(values).at(0).clone();
}

class MaskOverlays {
 public:
  explicit MaskOverlays(const tk::Setup& setup)
      : files_(setup.path),
        score_threshold_(setup.options["score_threshold"].as<double>()),
        classes_(setup.description["classes"].list<std::string>()),
        window_(setup.description["statistics"]["intensity"].at(0)["window"].list<double>()) {
    common::disable_opencv_threads();
  }

  void write(const tk::Record& source, const tk::Record& prediction) {
    const tk::Tensor labels = prediction.has("mask_logits")
                                  ? sigmoid(prediction["mask_logits"]) > score_threshold_
                                  : ids_of(prediction["mask"]);
    const bool has_truth = common::has_own(source, prediction, "mask");
    const tk::Tensor truth = has_truth ? ids_of(source["mask"]) : tk::Tensor();
    files_.write(source, draw(source, labels, truth));
  }

  void finish() { files_.finish(); }

 private:
  cv::Mat draw(const tk::Record& source, const tk::Tensor& labels, const tk::Tensor& truth) const {
    if (labels.rank() == 4) {
      return overlays::three_planes(source, labels, truth, classes_,
                                    source.has("to_pixels") ? std::vector<double>() : window_);
    }
    cv::Mat picture = common::picture_of(source);
    const cv::Mat ids = as_plane(labels);
    overlays::paint(picture, ids, as_plane(truth));
    // A video's frames must keep their size.
    return classes_.size() > 1 && source.text("video").empty()
               ? overlays::with_legend(picture, classes_, {ids})
               : picture;
  }

  common::OverlayFiles files_;
  double score_threshold_;
  std::vector<std::string> classes_;
  std::vector<double> window_;
};

}  // namespace

TK_PLUGIN(tk::writer<MaskOverlays>("mask_overlays"))
