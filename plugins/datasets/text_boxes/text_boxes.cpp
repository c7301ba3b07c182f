#include <cmath>
#include <sstream>

#include "common/boxes/detection_index.hpp"
#include "common/files/locate.hpp"
#include "common/files/names.hpp"
#include "common/files/sources.hpp"

namespace {

namespace fs = common::fs;

/// Where a line's boxes begin: at the first word that is digits and commas, since a path may have
/// spaces.
size_t start_of_boxes(const std::string& line) {
  for (size_t space = line.find_first_of(" \t"); space != std::string::npos;) {
    const size_t next = line.find_first_of(" \t", space + 1);
    const std::string word = line.substr(space + 1, next - space - 1);
    const size_t comma = word.find(',');
    if (comma != std::string::npos && common::parse_number(word.substr(0, comma))) return space;
    space = next;
  }
  return line.size();
}

/// The groups of a line, even with spaces after their commas.
std::vector<std::string> groups_of(const std::string& text) {
  std::vector<std::string> groups;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (groups.empty() || !groups.back().ends_with(',')) groups.emplace_back();
    groups.back() += word;
  }
  return groups;
}

std::map<std::string, fs::path> find_lists(const fs::path& path) {
  if (!fs::is_directory(path)) return {{"train", path}};
  std::map<std::string, fs::path> lists;
  for (const fs::path& file : common::files_in(path, ".txt")) {
    const std::string split = common::standard_split_name(file.stem().string());
    if (split == "train" || split == "val" || split == "test") lists[split] = file;
    if (split == "annotations") lists.try_emplace("train", file);
  }
  return lists;
}

fs::path root_of(const fs::path& path) {
  return fs::is_directory(path) ? path : path.parent_path();
}

class TextBoxes : public common::DetectionIndex {
 public:
  static bool recognize(const std::string& path) {
    for (const auto& [split, list] : find_lists(path)) {
      if (common::lowercase(list.extension().string()) != ".txt") continue;
      for (const std::string& line : common::read_lines(list)) {
        if (start_of_boxes(line) < line.size()) return true;
      }
    }
    return false;
  }

  explicit TextBoxes(const tk::Setup& setup)
      : DetectionIndex(setup, root_of(setup.path)),
        first_label_(setup.options["first_label"].as<int64_t>()) {
    const fs::path root = root_of(setup.path);
    const tk::Node image_dir = setup.options["image_dir"];
    image_folders_ = {root, root / "images"};
    if (image_dir) image_folders_ = {root / image_dir.as<std::string>()};
    const fs::path names = common::find_file(root, "classes.txt").value_or(root / "classes.txt");
    read_names(names);
    common::declare_source(setup, names);

    const std::map<std::string, fs::path> lists = find_lists(setup.path);
    if (lists.empty())
      throw tk::BadInput(setup.path, ": it has no train.txt, val.txt, test.txt or annotations.txt");
    for (const auto& [split, list] : lists) add_list(split, list);
    if (names_.empty()) {
      sort_classes(
          [](const std::string& a, const std::string& b) { return std::stoll(a) < std::stoll(b); });
    }
    if (fs::is_directory(setup.path)) warn_of_unlisted();
    describe(setup);
  }

 private:
  /// From the file, or else from the classes that the run has fixed, unless those are numbers.
  void read_names(const fs::path& file) {
    if (fs::exists(file)) {
      names_ = common::read_name_list(file);
      if (!names_.empty() && first_label_ == 1 && common::is_background(names_[0])) {
        names_.erase(names_.begin());
      }
    } else if (!std::ranges::all_of(classes(), [](const auto& name) {
                 return common::parse_id(name).has_value();
               })) {
      names_ = classes();
    }
    for (const std::string& name : names_) add_class(name);
  }

  void add_list(const std::string& split, const fs::path& list) {
    const std::vector<std::string> lines = common::read_lines(list);
    std::vector<std::string> names;
    for (const std::string& line : lines) {
      if (!line.empty()) names.emplace_back(common::trim(line.substr(0, start_of_boxes(line))));
    }
    const std::vector<fs::path> paths = common::locate_files(names, image_folders_, list);
    auto path = paths.begin();
    std::map<fs::path, ImagePointer> images;  // An image may have several lines.
    add_to_split(split, nullptr);
    for (size_t i = 0; i < lines.size(); ++i) {
      if (lines[i].empty()) continue;
      const Place place = [&] { return tk::concat(list.string(), ":", i + 1); };
      const auto [entry, is_new] = images.try_emplace(*path++);
      if (is_new) {
        entry->second = make_image({entry->first, std::to_string(i)}, place);
        add_to_split(split, entry->second);
      }
      if (!entry->second) continue;
      for (const std::string& group : groups_of(lines[i].substr(start_of_boxes(lines[i]))))
        add_group(group, *entry->second, place);
    }
  }

  void add_group(const std::string& group, common::IndexedImage& image, const Place& place) {
    const std::vector<double> numbers = common::parse_numbers(group, ',');
    if (numbers.size() != 5 || numbers[4] != std::trunc(numbers[4]) || numbers[4] < 0 ||
        numbers[4] > 1e9) {
      tk::report_problem(TK_ERROR, place(), "'" + group + "' must be xmin,ymin,xmax,ymax,label");
      return;
    }
    const auto label = static_cast<int64_t>(numbers[4]);
    const int64_t index = label - first_label_;
    if (!names_.empty() && (index < 0 || index >= std::ssize(names_))) {
      tk::report_problem(
          TK_ERROR, place(),
          tk::concat("the label ", label, " has no name: the ", names_.size(),
                     " names are numbered from ", first_label_, " (dataset.first_label)"));
      return;
    }
    add_object(image, names_.empty() ? std::to_string(label) : names_[index],
               {.box = {numbers[0], numbers[1], numbers[2], numbers[3]}}, place);
  }

  int64_t first_label_;
  std::vector<fs::path> image_folders_;
  std::vector<std::string> names_;
};

}  // namespace

TK_PLUGIN(tk::dataset<TextBoxes>("text_boxes"))
