#include <nlohmann/json.hpp>

#include "common/files/json_list.hpp"
#include "common/poses/poses.hpp"
#include "common/tracks/sequences.hpp"
#include "toolkit/sdk.hpp"

namespace {

using Json = nlohmann::ordered_json;

double rounded(double value) { return std::round(value * 1e6) / 1e6; }

Json to_list(const common::Joints& joints) {
  Json list = Json::array();
  for (const auto& [x, y, score] : joints) {
    for (const double value : {x, y, score}) list.push_back(rounded(value));
  }
  return list;
}

class PoseResults {
 public:
  explicit PoseResults(const tk::Setup& setup)
      : folder_(setup.path), joints_(setup.description["skeleton"]["names"].list<std::string>()) {}

  void write(const tk::Record& source, const tk::Record& prediction) {
    const std::string id = source.text("image_id");
    if (!file_)
      file_.emplace(folder_ / (id.empty() ? "alphapose-results.json" : "predictions.json"));
    const std::optional<int64_t> number = common::parse_id(id);
    const Json image = number ? Json(*number) : Json(id.empty() ? source.text("name") : id);
    std::vector<std::string> lines;
    const std::vector<int64_t> tracks = common::track_ids_of(prediction);
    for (const common::Pose& pose : common::read_poses(prediction)) {
      Json item{{"image_id", image},
                {"category_id", 1},
                {"keypoints", to_list(pose.joints)},
                {"score", rounded(pose.score)}};
      const tk::Box& box = pose.box;
      item[id.empty() ? "box" : "bbox"] = {rounded(box.x0), rounded(box.y0), rounded(box.width()),
                                           rounded(box.height())};
      if (id.empty()) item["idx"] = tracks.empty() ? 0 : tracks.at(lines.size());
      if (!tracks.empty()) item["track_id"] = tracks.at(lines.size());
      if (!id.empty()) item["file_name"] = source.text("name");
      // Once is enough to say the order of all.
      if (joints_.size() > pose.joints.size()) joints_.resize(pose.joints.size());
      if (!joints_.empty()) item["keypoint_names"] = std::exchange(joints_, {});
      lines.push_back(item.dump(-1, ' ', false, Json::error_handler_t::replace));
    }
    file_->add(lines);
  }

  void finish() {
    if (file_) file_->finish();
  }

 private:
  common::fs::path folder_;
  std::vector<std::string> joints_;
  std::optional<common::JsonListFile> file_;
};

}  // namespace

TK_PLUGIN(tk::writer<PoseResults>("pose_results"))
