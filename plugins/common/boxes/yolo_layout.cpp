#include "common/boxes/yolo_layout.hpp"

#include <algorithm>
#include <climits>
#include <functional>

#include "common/files/locate.hpp"
#include "common/files/names.hpp"
#include "common/files/pairs.hpp"
#include "common/files/yaml_file.hpp"
#include "toolkit/sdk/context.hpp"

namespace yolo {
namespace {

constexpr int64_t kMostClasses = 1'000'000;

bool has_usual_name(const fs::path& file) {
  return file.stem() == "data" || file.stem() == "dataset";
}

/// The split that a key stands for, or "".
std::string split_of(const YAML::Node& key) {
  const std::string split = common::standard_split_name(key.Scalar());
  return split == "train" || split == "val" || split == "test" ? split : "";
}

bool describes_data(const fs::path& file) try {
  const YAML::Node root = common::read_yaml_map(file);
  return (root["names"] || root["nc"]) &&
         std::any_of(root.begin(), root.end(),
                     [](const auto& entry) { return !split_of(entry.first).empty(); });
} catch (const tk::Error&) {
  return has_usual_name(file);  // So that opening it says what is wrong.
}

std::vector<fs::path> yaml_files(const fs::path& path) {
  if (!fs::is_directory(path)) return is_yaml(path) ? std::vector{path} : std::vector<fs::path>();
  std::vector<fs::path> files = common::files_in(path, "");
  std::erase_if(files,
                [](const fs::path& file) { return !is_yaml(file) || !describes_data(file); });
  if (std::ranges::any_of(files, has_usual_name)) std::erase_if(files, std::not_fn(has_usual_name));
  return files;
}

/// The splits of a folder that has no YAML file; none unless one of them has label files.
std::map<std::string, common::Pair> bare_splits(const fs::path& root) {
  auto splits = common::find_split_pairs(root, {"label"});
  const bool labelled = std::ranges::any_of(splits, [&](const auto& split) {
    const fs::path& folder = split.second.mask;
    return std::ranges::any_of(common::files_in(folder, ".txt"), is_label_file) &&
           common::images_by_stem(folder).empty() && common::volumes_by_stem(folder).empty();
  });
  if (!labelled) splits.clear();
  return splits;
}

int64_t count_of(const YAML::Node& node, const fs::path& file) {
  const int64_t number = common::parse_whole_number(node.Scalar()).value_or(-1);
  if (number >= 0 && number <= kMostClasses) return number;
  throw tk::BadInput(common::place_of(file, node), ": '", node.Scalar(),
                     "' must be a whole number, from 0 to a million");
}

/// A list, or a map from numbers.
Names read_names(const YAML::Node& listed, const fs::path& file) {
  if (listed.IsScalar())
    throw tk::BadInput(common::place_of(file, listed), ": 'names' must be a list, as [cat, dog]");
  Names names;
  for (const auto& entry : listed) {
    const YAML::Node name = listed.IsMap() ? entry.second : YAML::Node(entry);
    const int64_t number = listed.IsMap() ? count_of(entry.first, file) : std::ssize(names);
    const std::string_view text = common::trim(name.Scalar());
    if (text.empty() || text.size() > 1000) {
      throw tk::BadInput(common::place_of(file, listed.IsMap() ? entry.first : listed),
                         ": the class ", number, " needs a name, of up to 1000 bytes");
    }
    if (!names.emplace(number, text).second)
      throw tk::BadInput(common::place_of(file, name), ": the class ", number, " is named twice");
  }
  return names;
}

Keypoints read_shape(const YAML::Node& shape, const fs::path& file) {
  Keypoints keypoints;
  if (shape.IsSequence() && shape.size() == 2)
    keypoints = {count_of(shape[0], file), count_of(shape[1], file), file};
  if (keypoints.joints > 0 && (keypoints.each == 2 || keypoints.each == 3)) return keypoints;
  throw tk::BadInput(common::place_of(file, shape),
                     ": 'kpt_shape' must be the number of joints, and then 2 or 3, as [17, 3]");
}

void read_classes(const YAML::Node& yaml, const fs::path& file, Layout& layout) {
  if (yaml["names"]) layout.names = read_names(yaml["names"], file);
  if (!layout.names.empty()) layout.names_file = file;
  if (const YAML::Node count = yaml["nc"]) {
    layout.class_count = count_of(count, file);
    if (!layout.names.empty() && layout.class_count != std::ssize(layout.names)) {
      throw tk::BadInput(common::place_of(file, count), ": nc is ", layout.class_count,
                         ", but there are ", layout.names.size(), " names; make them agree");
    }
  }
  if (const YAML::Node shape = yaml["kpt_shape"]; shape && !shape.IsNull())
    layout.keypoints = read_shape(shape, file);
}

Layout bare_layout(const fs::path& root) {
  Layout layout{{}, root};
  std::vector<fs::path> lists{root / "classes.txt", root / "obj.names"};
  for (const auto& [split, folders] : bare_splits(root)) {
    layout.splits[split] = {folders.image};
    lists.push_back(folders.mask / "classes.txt");
  }
  if (layout.splits.empty())
    throw tk::BadInput(root.string(), ": it has no data.yaml, and no images/ with labels/*.txt");
  // A split whose labels are missing must not vanish with them.
  for (const auto& [split, folder] : common::split_image_folders(root))
    layout.splits.try_emplace(split, std::vector{folder});
  // A data.yaml that names no split may still name the classes.
  for (const fs::path& file : common::files_in(root, "")) {
    if (is_yaml(file) && has_usual_name(file))
      read_classes(common::read_yaml_map(file), file, layout);
  }
  if (!layout.names.empty()) return layout;
  const auto list = std::ranges::find_if(lists, [](const auto& file) { return fs::exists(file); });
  if (list == lists.end()) return layout;
  layout.names = read_class_list(*list);
  layout.names_file = *list;
  return layout;
}

/// The first of `candidates` that exists below one of `roots`.
std::optional<fs::path> first_existing(const std::vector<fs::path>& roots,
                                       const std::vector<fs::path>& candidates) {
  for (const fs::path& candidate : candidates) {
    for (const fs::path& root : roots) {
      fs::path path = (root / candidate / "").lexically_normal().parent_path();
      if (std::error_code absent; fs::exists(path, absent)) return path;
    }
  }
  return std::nullopt;
}

/// The path as it is, and then its ends, since it may start from a folder on another machine.
/// Roboflow writes "../train/images" for "train/images".
std::vector<fs::path> readings_of(const YAML::Node& node, bool by_roboflow) {
  const fs::path given = common::portable_path(std::string(common::trim(node.Scalar())));
  std::vector<fs::path> readings = common::tails_of(given);
  // The end of "valid/images" would be any split's.
  if (readings.size() > 1 && common::lowercase(readings.back()) == "images") readings.pop_back();
  if (!by_roboflow || !given.string().starts_with("../")) readings.insert(readings.begin(), given);
  return readings;
}

void read_split(const YAML::Node& key, const YAML::Node& value, const fs::path& file,
                bool by_roboflow, Layout& layout) {
  const std::string split = split_of(key);
  std::vector<YAML::Node> parts{value};
  if (value.IsSequence()) parts = value.as<std::vector<YAML::Node>>();
  for (const YAML::Node& part : parts) {
    if (part.IsNull() || (part.IsScalar() && part.Scalar().empty())) continue;
    const std::string place = common::place_of(file, part);
    if (!part.IsScalar() || part.Scalar().size() > PATH_MAX)
      throw tk::BadInput(place, ": '", key.Scalar(), "' must be a path, or a list of paths");
    if (const auto found =
            first_existing({layout.root, file.parent_path()}, readings_of(part, by_roboflow))) {
      layout.splits[split].push_back(*found);
    } else if (parts.size() > 1) {
      tk::report_problem(TK_ERROR, place, part.Scalar() + " does not exist");
    } else {
      // Roboflow names all three, whether or not they have images.
      tk::report_problem(
          TK_WARNING, place,
          tk::concat(part.Scalar(), " does not exist, so there is no split '", split, "'"));
    }
  }
}

/// A dataset is seldom still where its 'path' was written for.
fs::path find_root(const YAML::Node& path, const fs::path& file) {
  const fs::path folder = file.parent_path();
  const std::vector<fs::path> readings = readings_of(path, false);
  if (const auto given = first_existing({folder}, {readings.front()})) return *given;
  const std::optional<fs::path> found = first_existing({folder}, readings);
  const std::string message = tk::concat("the path ", path.Scalar(), " does not exist, so ",
                                         found.value_or(folder).string(), " is taken for it");
  if (found || readings.back() == folder.filename()) {
    tk::log(TK_INFO, common::place_of(file, path) + ": " + message);
  } else {
    tk::report_problem(TK_WARNING, common::place_of(file, path), message);
  }
  return found.value_or(folder);
}

Layout described_layout(const fs::path& file) {
  const YAML::Node yaml = common::read_yaml_map(file);
  Layout layout{{}, file.parent_path()};
  if (yaml["path"]) layout.root = find_root(yaml["path"], file);
  read_classes(yaml, file, layout);
  for (const auto& entry : yaml) {
    if (!split_of(entry.first).empty())
      read_split(entry.first, entry.second, file, yaml["roboflow"].IsDefined(), layout);
  }
  if (!layout.splits.empty()) return layout;
  throw tk::BadInput(file.string(), ": none of train, val and test names a folder or a list that ",
                     "exists below ", layout.root.string(), "; mend them, or 'path'");
}

}  // namespace

bool is_yaml(const fs::path& path) {
  const std::string suffix = common::lowercase(path.extension());
  return suffix == ".yaml" || suffix == ".yml";
}

bool is_label_file(const fs::path& path) {
  const std::string name = common::lowercase(path.filename());
  return name.ends_with(".txt") && name != "classes.txt";
}

Names read_class_list(const fs::path& file) {
  Names names;
  for (const std::string& name : common::read_name_list(file)) names.emplace(names.size(), name);
  return names;
}

bool is_dataset(const fs::path& path) {
  return !yaml_files(path).empty() || !bare_splits(path).empty();
}

Layout read_layout(const fs::path& path) {
  const std::vector<fs::path> files = yaml_files(path);
  if (files.size() > 1) {
    throw tk::BadInput(path.string(), ": both ", files[0].filename().string(), " and ",
                       files[1].filename().string(), " describe a dataset; give one as --data");
  }
  return files.empty() ? bare_layout(path) : described_layout(files[0]);
}

std::optional<fs::path> under_labels(const fs::path& path) {
  for (fs::path folder = path; folder.has_relative_path(); folder = folder.parent_path()) {
    if (common::lowercase(folder.filename()) != "images") continue;
    for (const char* name : {"labels", "Labels"}) {
      const fs::path labels = folder.parent_path() / name;
      if (std::error_code absent; fs::is_directory(labels, absent))
        return folder == path ? labels : labels / path.lexically_relative(folder);
    }
    break;
  }
  return std::nullopt;
}

}  // namespace yolo
