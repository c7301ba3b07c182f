#include <fstream>
#include <iomanip>
#include <set>

#include "common/tracks/sequences.hpp"
#include "toolkit/sdk.hpp"
#include "toolkit/sdk/geometry.hpp"

namespace {

namespace fs = common::fs;

class MotResults {
 public:
  explicit MotResults(const tk::Setup& setup) : folder_(fs::path(setup.path) / "tracks") {}

  void write(const tk::Record& source, const tk::Record& prediction) {
    if (!prediction.has("track_ids") && !prediction.fields().empty())
      throw tk::BadInput("it writes tracks; add --track");
    if (const std::string sequence = common::sequence_of(source);
        !file_.is_open() || sequence != sequence_) {
      finish();
      open(source);
      sequence_ = sequence;
    }
    ++frame_;
    const std::vector<int64_t> ids = common::track_ids_of(prediction);
    if (ids.empty()) return;
    const std::vector<tk::Box> boxes = to_boxes(prediction["boxes"]);
    const auto scores = prediction["scores"].values<float>();
    for (size_t i = 0; i < ids.size(); ++i) {
      file_ << frame_ << ',' << ids[i] << std::setprecision(2);
      for (const double value : {boxes[i].x0, boxes[i].y0, boxes[i].width(), boxes[i].height()})
        file_ << ',' << value;
      file_ << ',' << std::setprecision(4) << scores[i] << ",-1,-1,-1\n";
    }
    require_written(file_.flush());
  }

  void finish() {
    if (!file_.is_open()) return;
    file_.close();
    require_written(file_);
  }

 private:
  /// A sequence is called like its video or its folder; MOT's img1/ like the folder that holds it.
  void open(const tk::Record& source) {
    fs::path place = source.text("video");
    if (place.empty()) place = fs::absolute(source.text("path")).lexically_normal().parent_path();
    if (place.filename() == "img1") place = place.parent_path();
    std::string stem = source.text("video").empty() ? place.filename() : place.stem();
    if (stem.empty()) stem = "frames";
    std::string name = stem;
    for (int copy = 2; !names_.insert(name).second; ++copy) name = tk::concat(stem, "-", copy);
    path_ = folder_ / (name + ".txt");
    fs::create_directories(folder_);
    file_.open(path_);
    require_written(file_ << std::fixed);
    frame_ = 0;
  }

  void require_written(const std::ostream& stream) const {
    if (!stream)
      throw tk::Error(TK_FAILED, tk::concat(path_.string(), ": cannot write it: ",
                                            std::generic_category().message(errno)));
  }

  fs::path folder_, path_;
  std::set<std::string> names_;
  std::string sequence_;
  std::ofstream file_;
  int64_t frame_ = 0;
};

}  // namespace

TK_PLUGIN(tk::writer<MotResults>("mot"))
