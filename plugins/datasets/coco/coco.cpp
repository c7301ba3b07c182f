#include <unordered_map>

#include "common/coco_file.hpp"
#include "common/detection_index.hpp"

namespace {

namespace fs = common::fs;
using common::CocoFile;

struct Source {
  std::string split;
  fs::path annotations;
  std::vector<fs::path> image_folders;  ///< Where its images may be, the likeliest first.
};

/// "train2017" is the split "train".
std::string split_of(const std::string& label) {
  const std::string word = label.substr(0, label.find_last_not_of("0123456789_-") + 1);
  return word.empty() ? label : common::standard_split_name(word);
}

fs::path root_of(const fs::path& path) {
  if (fs::is_directory(path)) return path;
  const fs::path folder = path.parent_path();
  return folder.filename() == "annotations" ? folder.parent_path() : folder;
}

std::vector<Source> find_sources(const fs::path& path) {
  const fs::path root = root_of(path);
  const auto source = [&](const fs::path& file) {
    std::string label = file.stem().string();
    if (label.starts_with("instances_")) label.erase(0, label.find('_') + 1);
    return Source{label, file, {root / label, root / "images" / label, root / "images", root}};
  };
  std::vector<Source> sources;
  if (!fs::is_directory(path)) {
    if (common::lowercase(path.extension().string()) == ".json") sources.push_back(source(path));
  } else {
    for (const fs::path& file : common::files_in(root / "annotations", ".json")) {
      if (file.filename().string().starts_with("instances_")) sources.push_back(source(file));
    }
    std::map<std::string, fs::path> folders = common::split_folders(root);
    folders["all"] = root;
    for (const auto& [split, folder] : folders) {
      const fs::path file = folder / "_annotations.coco.json";
      if (fs::exists(file)) sources.push_back({split, file, {folder}});
    }
  }
  // Two years of one split keep their full names.
  std::map<std::string, int> uses;
  for (const Source& found : sources) ++uses[split_of(found.split)];
  for (Source& found : sources) {
    if (uses[split_of(found.split)] == 1) found.split = split_of(found.split);
  }
  if (sources.size() == 1 && sources[0].split != "val" && sources[0].split != "test")
    sources[0].split = "train";
  std::ranges::stable_partition(sources,
                                [](const Source& found) { return found.split == "train"; });
  return sources;
}

std::optional<fs::path> locate(const Source& source, const fs::path& name) {
  for (const fs::path& folder : source.image_folders) {
    if (std::error_code absent; fs::is_regular_file(folder / name, absent)) return folder / name;
  }
  return std::nullopt;
}

/// Each image's file, or where it should be. Labelling tools leave paths from the machine that they
/// ran on, so an image is also found by its file name alone, if no other has that name.
std::vector<fs::path> find_images(const Source& source, const CocoFile& file) {
  std::unordered_map<std::string, int> uses;
  for (const CocoFile::Image& image : file.images)
    ++uses[common::portable_path(image.file_name).filename()];
  std::vector<fs::path> paths;
  paths.reserve(file.images.size());
  size_t moved = 0;
  for (const CocoFile::Image& image : file.images) {
    const fs::path given = common::portable_path(image.file_name);
    std::optional<fs::path> found = locate(source, given);
    if (!found && uses[given.filename()] == 1) {
      found = locate(source, given.filename());
      moved += found ? 1 : 0;
    }
    paths.push_back(found.value_or(source.image_folders.front() / given));
  }
  if (moved > 0) {
    tk::report_problem(
        TK_WARNING, source.annotations.string(),
        tk::concat(moved, " images are not at their paths, and were found by file name alone"));
  }
  return paths;
}

class Coco : public common::DetectionIndex {
 public:
  static bool recognize(const std::string& path) { return !find_sources(path).empty(); }

  explicit Coco(const tk::Setup& setup) : DetectionIndex(setup, root_of(setup.path)) {
    const std::vector<Source> sources = find_sources(setup.path);
    if (sources.empty()) {
      throw tk::BadInput(
          setup.path,
          ": it has no annotations/instances_SPLIT.json and no SPLIT/_annotations.coco.json");
    }
    for (const Source& source : sources) add_file(source);
    describe(setup);
    describe_category_ids(setup);
  }

 private:
  void add_file(const Source& source) {
    const CocoFile file = common::read_coco_file(source.annotations);
    const std::string path = source.annotations.string();
    if (file.is_results)
      throw tk::BadInput(path, ": it is a list of results, not a COCO annotation file");

    std::unordered_map<std::string, std::string> names;
    for (const CocoFile::Category& category : file.categories) {
      names[category.id] = category.name;
      add_class(category.name);
    }
    note_category_ids(path, file);

    std::unordered_map<std::string, ImagePointer> images;
    add_to_split(source.split, nullptr);
    const std::vector<fs::path> paths = find_images(source, file);
    for (size_t i = 0; i < paths.size(); ++i) {
      const CocoFile::Image& image = file.images[i];
      images[image.id] = make_image({paths[i], image.id, image.width, image.height},
                                    [&] { return tk::concat(path, ": image ", image.id); });
      add_to_split(source.split, images[image.id]);
    }

    for (size_t i = 0; i < file.annotations.size(); ++i) {
      const CocoFile::Annotation& item = file.annotations[i];
      const Place place = [&] { return annotation_place(path, file, i); };
      const auto image = images.find(item.image_id);
      const auto name = names.find(item.category_id);
      if (image == images.end()) {
        tk::report_problem(TK_ERROR, place(), "'images' has none with that id");
      } else if (name == names.end()) {
        tk::report_problem(TK_ERROR, place(),
                           "'categories' has none with the id '" + item.category_id + "'");
      } else if (!item.bbox) {
        tk::report_problem(TK_ERROR, place(), "it needs a 'bbox' of x, y, width and height");
      } else if (image->second) {
        const auto [x, y, width, height] = *item.bbox;
        add_object(*image->second, name->second,
                   {.box = {x, y, x + width, y + height},
                    .area = item.area.value_or(0),
                    .crowd = item.crowd},
                   place);
      }
    }
  }

  /// Classes are matched by name, but results are written with one id for each.
  void note_category_ids(const std::string& path, const CocoFile& file) {
    std::map<std::string, std::string> ids;
    for (const CocoFile::Category& category : file.categories) ids[category.name] = category.id;
    for (const auto& [name, id] : ids) {
      const std::string& first = category_ids_.try_emplace(name, id).first->second;
      if (first == id) continue;
      tk::report_problem(
          TK_WARNING, path,
          tk::concat("'", name, "' has the id ", id, " here; results use its other id, ", first));
    }
  }

  void describe_category_ids(const tk::Setup& setup) const {
    int64_t highest = 0;
    for (const auto& [name, id] : category_ids_)
      highest = std::max(highest, common::parse_id(id).value_or(0));
    for (const std::string& name : classes()) {
      const auto known = category_ids_.find(name);
      const std::string id =
          known != category_ids_.end() ? known->second : std::to_string(++highest);
      const tk::NodeWriter entry = setup.describe["category_ids"].append();
      if (const auto number = common::parse_id(id)) {
        entry.assign(*number);
      } else {
        entry.assign(id);
      }
    }
  }

  std::map<std::string, std::string> category_ids_;
};

}  // namespace

TK_PLUGIN(tk::dataset<Coco>("coco"))
