#include "pictures.hpp"

#include <opencv2/imgproc.hpp>

namespace object_files {
namespace {

/// A class's name as that of one folder, which is neither hidden nor elsewhere.
std::string folder_name(std::string name) {
  constexpr size_t kMostBytes = 200;
  std::ranges::replace_if(
      name, [](unsigned char c) { return c < ' ' || c == '/' || c == '\\'; }, '_');
  name.resize(std::min(name.size(), kMostBytes));
  return name.empty() || name[0] == '.' ? "_" + name : name;
}

}  // namespace

void LabelImageWriter::write(const tk::Record& source, const tk::Record& prediction) const {
  if (!prediction.has("masks"))
    throw tk::BadInput("it writes objects' masks, and this network predicts none");
  const tk::Size size = tk::image_size(source);
  const std::vector<Found> found = found_in(source, prediction);
  if (found.size() > UINT16_MAX)
    throw tk::BadInput("16 bits cannot number ", found.size(), " objects; raise --score-threshold");
  cv::Mat numbers =
      cv::Mat::zeros(static_cast<int>(size.height), static_cast<int>(size.width), CV_16U);
  // The better of two objects gets the pixels that they share.
  for (size_t number = found.size(); number > 0; --number) {
    for (const tk::Run& run : found[number - 1].mask.runs)
      std::fill_n(numbers.ptr<uint16_t>(run.y, run.x0), run.x1 - run.x0, number);
  }
  common::write_picture(folder() / "instances" / (source.text("stem") + ".png"), numbers);
}

void CropWriter::write(const tk::Record& source, const tk::Record& prediction) const {
  int64_t number = 0;
  for (const auto& [object, mask, track] : found_in(source, prediction)) {
    const cv::Rect place = pixels_of(object.box);
    tk::Record part;
    part.set("image",
             source["image"].slice(1, place.y, place.br().y).slice(2, place.x, place.br().x));
    cv::Mat picture = common::picture_of(part);
    const bool has_mask = prediction.has("masks");
    if (has_mask) {
      cv::Mat opacity = cv::Mat::zeros(place.size(), CV_8U);
      const cv::Rect2d exact = place;
      for (const tk::Run& run : mask.clipped({exact.x, exact.y, exact.br().x, exact.br().y}).runs)
        std::fill_n(opacity.ptr(run.y - place.y, run.x0 - place.x), run.x1 - run.x0, UINT8_MAX);
      cv::merge(std::vector{picture, opacity}, picture);
    }
    common::write_picture(folder() / "crops" / folder_name(names()[object.label]) /
                              tk::concat(source.text("stem"), "_", track.value_or(++number),
                                         has_mask ? ".png" : ".jpg"),
                          picture);
  }
}

}  // namespace object_files
