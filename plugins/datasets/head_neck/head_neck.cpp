#include "common/files/pairs.hpp"
#include "common/volumes/volume_dataset.hpp"
#include "toolkit/sdk.hpp"

namespace {

namespace fs = common::fs;

constexpr std::array kOrgans{"BrainStem",    "Chiasm",          "Mandible",
                             "OpticNerve_L", "OpticNerve_R",    "Parotid_L",
                             "Parotid_R",    "Submandibular_L", "Submandibular_R"};
/// LAMP's, with the background's first.
constexpr std::array kWeights{2.22, 1.31, 1.99, 1.13, 1.93, 1.93, 1.0, 1.0, 1.9, 1.98};
constexpr std::string_view kCropped = "_crp_v2";

std::vector<fs::path> case_folders(const fs::path& folder) {
  std::vector<fs::path> cases = common::folders_in(folder);
  std::erase_if(cases, [](const fs::path& entry) {
    return !fs::is_directory(entry / "structures") && !fs::exists(entry / "img_crp_v2.npy");
  });
  return cases;
}

std::map<std::string, std::vector<fs::path>> find_cases(const fs::path& root) {
  std::map<std::string, std::vector<fs::path>> splits;
  for (const auto& [split, folder] : common::split_folders(root)) {
    if (auto cases = case_folders(folder); !cases.empty()) splits[split] = std::move(cases);
  }
  if (auto own = case_folders(root); !own.empty())
    splits[splits.contains("train") ? "all" : "train"] = std::move(own);
  return splits;
}

/// The cropped arrays are taken over the whole volumes, where a case has both.
std::optional<common::VolumeCase> find_files(const fs::path& root, const fs::path& folder,
                                             const std::vector<std::string>& organs) {
  const common::ByStem volumes = common::volumes_by_stem(folder);
  const std::string ending(volumes.contains(tk::concat("img", kCropped)) ? kCropped : "");
  if (!volumes.contains("img" + ending)) {
    tk::report_problem(TK_ERROR, folder, "the case has neither img.nrrd nor img_crp_v2.npy");
    return std::nullopt;
  }
  common::VolumeCase entry{
      folder.lexically_relative(root), folder.filename(), {volumes.at("img" + ending)}};
  for (const fs::path& file : common::files_in(folder / "structures", "")) {
    if (common::volume_suffix(file).empty()) continue;
    for (const std::string& organ : organs) {
      if (common::lowercase(common::volume_stem(file)) == common::lowercase(organ + ending))
        entry.structures[organ] = file;
    }
  }
  if (!entry.structures.empty()) return entry;
  tk::report_problem(TK_ERROR, folder / "structures",
                     tk::concat("it holds none of the organs, such as ", organs[0], ending,
                                common::volume_suffix(entry.images[0])));
  return std::nullopt;
}

class HeadNeck : public common::VolumeDataset {
 public:
  static bool recognize(const std::string& path) { return !find_cases(path).empty(); }

  explicit HeadNeck(const tk::Setup& setup) : VolumeDataset(setup) {
    const std::vector<std::string> usual(kOrgans.begin(), kOrgans.end());
    std::vector<std::string> organs = setup.description["classes"].list<std::string>();
    if (organs.empty()) organs = usual;
    if (organs == usual) setup.describe.set("class_weights", kWeights);

    common::VolumeSplits splits;
    bool are_arrays = false;
    for (const auto& [split, folders] : find_cases(setup.path)) {
      for (const fs::path& folder : folders) {
        const std::optional<common::VolumeCase> entry = find_files(setup.path, folder, organs);
        if (!entry) continue;
        are_arrays = are_arrays || entry->images[0].extension() == ".npy";
        splits[split].push_back(*entry);
      }
    }
    if (splits.empty()) {
      throw tk::BadInput(setup.path,
                         ": no case has both an image (img.nrrd or img_crp_v2.npy) and an organ in "
                         "structures/, such as ",
                         organs[0]);
    }
    // The original feeds its arrays as they are, and its weights expect that.
    index(setup, splits, common::Labels::of_values({}, organs, std::nullopt, setup.path),
          {are_arrays ? "noNorm" : "CT"});
  }
};

}  // namespace

TK_PLUGIN(tk::dataset<HeadNeck>("head_neck"))
