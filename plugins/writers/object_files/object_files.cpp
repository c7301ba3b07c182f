#include <iomanip>

#include <boost/algorithm/string/join.hpp>

#include "common/boxes/objects.hpp"
#include "common/images/picture.hpp"
#include "common/instances/object_masks.hpp"
#include "polygon.hpp"

namespace object_files {
namespace {

namespace fs = common::fs;

struct Found {
  common::Object object;
  tk::ObjectMask mask;
};

class ObjectWriter {
 public:
  explicit ObjectWriter(const tk::Setup& setup)
      : folder_(setup.path), score_threshold_(setup.options["score_threshold"].as<double>()) {
    common::disable_opencv_threads();
  }

 protected:
  /// What scores high enough, from the best, cut to the image.
  std::vector<Found> found_in(const tk::Record& prediction, tk::Size size) const {
    const tk::Box image{0, 0, static_cast<double>(size.width), static_cast<double>(size.height)};
    std::vector<common::Object> objects = common::read_objects(prediction);
    const std::vector<tk::ObjectMask> masks = common::masks_of(prediction, std::ssize(objects));
    std::vector<Found> found;
    for (size_t i = 0; i < objects.size(); ++i) {
      objects[i].box = intersection(objects[i].box, image);
      if (objects[i].score > score_threshold_)
        found.push_back({objects[i], masks[i].clipped(image)});
    }
    std::ranges::stable_sort(found, std::greater(),
                             [](const Found& one) { return one.object.score; });
    return found;
  }

  const fs::path& folder() const { return folder_; }

 private:
  fs::path folder_;
  double score_threshold_;
};

class YoloWriter : public ObjectWriter {
 public:
  explicit YoloWriter(const tk::Setup& setup)
      : ObjectWriter(setup), names_(common::class_names(setup.description)) {}

  void write(const tk::Record& source, const tk::Record& prediction) const {
    if (!prediction.has("labels"))
      throw tk::BadInput("it writes objects' boxes or outlines, and this network predicts none");
    const tk::Size size = tk::image_size(source);
    std::ostringstream text;
    text << std::fixed << std::setprecision(6);
    for (const auto& [object, mask] : found_in(prediction, size)) {
      const tk::Box& box = object.box;
      if (prediction.has("masks") ? mask.empty() : box.empty()) continue;
      text << object.label;
      for (const cv::Point2d& pair :
           mask.empty() ? std::vector<cv::Point2d>{{box.center_x(), box.center_y()},
                                                   {box.width(), box.height()}}
                        : polygon_of(mask)) {
        text << ' ' << pair.x / static_cast<double>(size.width) << ' '
             << pair.y / static_cast<double>(size.height);
      }
      text << '\n';
    }
    common::write_file(folder() / "labels" / (source.text("stem") + ".txt"), text.str());
  }

  void finish() const {
    common::write_file(folder() / "classes.txt", boost::join(names_, "\n") + "\n");
  }

 private:
  std::vector<std::string> names_;
};

class LabelImageWriter : public ObjectWriter {
 public:
  using ObjectWriter::ObjectWriter;

  void write(const tk::Record& source, const tk::Record& prediction) const {
    if (!prediction.has("masks"))
      throw tk::BadInput("it writes objects' masks, and this network predicts none");
    const tk::Size size = tk::image_size(source);
    const std::vector<Found> found = found_in(prediction, size);
    if (found.size() > UINT16_MAX)
      throw tk::BadInput("16 bits cannot number ", found.size(),
                         " objects; raise --score-threshold");
    cv::Mat numbers =
        cv::Mat::zeros(static_cast<int>(size.height), static_cast<int>(size.width), CV_16U);
    // The better of two objects gets the pixels that they share.
    for (size_t number = found.size(); number > 0; --number) {
      for (const tk::Run& run : found[number - 1].mask.runs)
        std::fill_n(numbers.ptr<uint16_t>(run.y, run.x0), run.x1 - run.x0, number);
    }
    common::write_picture(folder() / "instances" / (source.text("stem") + ".png"), numbers);
  }
};

}  // namespace
}  // namespace object_files

TK_PLUGIN(tk::writer<object_files::YoloWriter>("yolo"),
          tk::writer<object_files::LabelImageWriter>("label_images"))
