#include "common/boxes/coco_layout.hpp"

#include <algorithm>

#include "common/files/locate.hpp"
#include "toolkit/sdk/context.hpp"

namespace common {
namespace {

/// "train2017" is the split "train".
std::string split_of(const std::string& label) {
  const std::string word = label.substr(0, label.find_last_not_of("0123456789_-") + 1);
  return word.empty() ? label : standard_split_name(word);
}

/// Roboflow's file; Label Studio's, beside images/; or labelme's, beside JPEGImages/.
std::optional<fs::path> lone_file(const fs::path& folder) {
  const auto has = [&](const char* name) { return fs::exists(folder / name); };
  if (has("_annotations.coco.json")) return folder / "_annotations.coco.json";
  if (has("result.json") && has("images")) return folder / "result.json";
  // Beside VOC's own files, it is only a copy of them.
  if (has("annotations.json") && has("JPEGImages") && !has("Annotations"))
    return folder / "annotations.json";
  return std::nullopt;
}

}  // namespace

fs::path coco_root(const fs::path& path) {
  if (fs::is_directory(path)) return path;
  const fs::path folder = path.parent_path();
  return folder.filename() == "annotations" ? folder.parent_path() : folder;
}

std::vector<CocoSource> find_coco_sources(const fs::path& path, const std::string& prefix) {
  const fs::path root = coco_root(path);
  const auto source = [&](const fs::path& file) {
    std::string label = file.stem().string();
    if (label.starts_with(prefix)) label.erase(0, prefix.size());
    return CocoSource{
        label,
        file,
        {root / label, root / "images" / label, root / "images", root, root / "JPEGImages"}};
  };
  std::vector<CocoSource> sources;
  if (!fs::is_directory(path)) {
    if (lowercase(path.extension().string()) == ".json") sources.push_back(source(path));
  } else {
    for (const fs::path& file : files_in(root / "annotations", ".json")) {
      if (file.filename().string().starts_with(prefix)) sources.push_back(source(file));
    }
    std::map<std::string, fs::path> folders = split_folders(root);
    folders["all"] = root;
    for (const auto& [split, folder] : folders) {
      if (const auto file = lone_file(folder))
        sources.push_back({split, *file, {folder, folder / "images", folder / "JPEGImages"}});
    }
  }
  // Two years of one split keep their full names.
  std::map<std::string, int> uses;
  for (const CocoSource& found : sources) ++uses[split_of(found.split)];
  for (CocoSource& found : sources) {
    if (uses[split_of(found.split)] == 1) found.split = split_of(found.split);
  }
  if (sources.size() == 1 && sources[0].split != "val" && sources[0].split != "test")
    sources[0].split = "train";
  std::ranges::stable_partition(sources,
                                [](const CocoSource& found) { return found.split == "train"; });
  return sources;
}

std::vector<fs::path> find_images(const CocoSource& source, const CocoFile& file) {
  std::vector<std::string> names;
  names.reserve(file.images.size());
  for (const CocoFile::Image& image : file.images) {
    names.push_back(image.file_name);
    if (image.file_name.empty())
      tk::report_problem(TK_ERROR, source.annotations,
                         "the image " + image.id + " has no 'file_name'");
  }
  return locate_files(names, source.image_folders, source.annotations);
}

}  // namespace common
