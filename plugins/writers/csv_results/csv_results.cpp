#include <iomanip>

#include <boost/algorithm/string/replace.hpp>

#include "common/boxes/objects.hpp"
#include "common/files/files.hpp"
#include "common/instances/object_masks.hpp"
#include "common/tracks/sequences.hpp"
#include "common/volumes/grid.hpp"
#include "toolkit/sdk.hpp"

namespace {

/// Quoted, and kept from being a formula in a spreadsheet.
std::string cell(std::string text) {
  if (const size_t sign = text.find_first_of("=+-@\t\r");
      sign != std::string::npos && sign == text.find_first_not_of(" \n"))
    text.insert(0, "'");
  if (text.find_first_of(",;\"\n\r\t") == std::string::npos) return text;
  return "\"" + boost::replace_all_copy(text, "\"", "\"\"") + "\"";
}

class CsvResults {
 public:
  explicit CsvResults(const tk::Setup& setup)
      : folder_(setup.path),
        classes_(setup.description["classes"].list<std::string>()),
        least_score_(setup.options["score_threshold"].as<double>()) {}

  void write(const tk::Record& source, const tk::Record& prediction) {
    if (prediction.has("boxes") && prediction.has("labels")) return add_objects(source, prediction);
    if (!prediction.has("mask") || prediction["mask"].dtype() != TK_UINT8)
      throw tk::BadInput(
          "it lists objects, or measures masks of classes, and this network predicts none");
    std::array<int64_t, 256> voxels{};
    for (const uint8_t id : prediction["mask"].values<uint8_t>()) {
      if (id != 0) ++voxels[id];
    }
    const std::optional<common::Matrix> world = common::world_of(source);
    for (size_t k = 0; k < classes_.size(); ++k) {
      text_ +=
          tk::concat(cell(source.text("stem")), ",", cell(classes_[k]), ",", voxels.at(k + 1), ",");
      if (world) {
        text_ +=
            tk::concat(std::fixed, std::setprecision(4),
                       static_cast<double>(voxels[k + 1]) * std::abs(world->determinant()) / 1000);
      }
      text_ += "\n";
    }
  }

  void finish() const {
    if (has_objects_) {
      common::write_file(folder_ / "objects.csv",
                         "image,class,score,x0,y0,x1,y1,area,track_id\n" + text_);
    } else {
      common::write_file(folder_ / "volumes.csv", "case,class,voxels,millilitres\n" + text_);
    }
  }

 private:
  void add_objects(const tk::Record& source, const tk::Record& prediction) {
    has_objects_ = true;
    const std::vector<common::Object> objects = common::read_objects(prediction);
    const std::vector<tk::ObjectMask> masks = common::masks_of(prediction, std::ssize(objects));
    const std::vector<int64_t> tracks = common::track_ids_of(prediction);
    for (size_t i = 0; i < objects.size(); ++i) {
      const common::Object& object = objects[i];
      if (object.score <= least_score_) continue;
      const tk::Box& box = object.box;
      text_ +=
          tk::concat(cell(source.text("name")), ",", cell(classes_.at(object.label)), ",",
                     std::fixed, std::setprecision(4), object.score, std::setprecision(2), ",",
                     box.x0, ",", box.y0, ",", box.x1, ",", box.y1, ",",
                     prediction.has("masks") ? static_cast<double>(masks[i].area()) : box.area(),
                     ",", tracks.empty() ? "" : std::to_string(tracks[i]), "\n");
    }
  }

  common::fs::path folder_;
  std::vector<std::string> classes_;
  double least_score_;
  bool has_objects_ = false;
  std::string text_;
};

}  // namespace

TK_PLUGIN(tk::writer<CsvResults>("csv"))
