#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "common/detection_index.hpp"
#include "common/locate.hpp"
#include "common/sources.hpp"
#include "layout.hpp"

namespace {

namespace fs = common::fs;
using common::Box;

/// No share of an image comes near this, and a box in pixels hardly stays below it.
constexpr double kLargestShare = 2;
constexpr double kMostUnnamedClasses = 10'000;

/// `above` holds the folders on the way here, to which a link may lead back.
void add_files_below(const fs::path& folder, std::vector<fs::path>& files,
                     std::set<fs::path> above = {}) {
  if (!fs::is_directory(folder) || !above.insert(fs::canonical(folder)).second) return;
  std::ranges::move(common::files_in(folder, ""), std::back_inserter(files));
  for (const fs::path& child : common::folders_in(folder)) add_files_below(child, files, above);
}

std::vector<std::string_view> words_of(std::string_view line) {
  std::vector<std::string_view> words;
  for (line = common::trim(line); !line.empty();) {
    words.push_back(line.substr(0, line.find_first_of(" \t")));
    line = common::trim(line.substr(words.back().size()));
  }
  return words;
}

/// The class, and then the numbers of a box or of an outline.
std::vector<double> numbers_of(std::string_view line, size_t keypoint_numbers) {
  std::vector<std::string_view> words = words_of(line);
  if (words.size() == 5 + keypoint_numbers) words.resize(5);
  std::vector<double> numbers;
  for (const std::string_view word : words) {
    const std::optional<double> number = common::parse_number(word);
    if (!number) {
      throw tk::BadInput("'", word, "' is not a number; a line is class x y width height, with ",
                         "spaces between them and points for decimals");
    }
    numbers.push_back(*number);
  }
  if (numbers.size() < 5 || numbers.size() % 2 == 0) {
    throw tk::BadInput("the line has ", numbers.size(), " numbers; it needs class x y width ",
                       "height, or a class and the x y of an outline's points");
  }
  const double largest = *std::max_element(numbers.begin() + 1, numbers.end());
  if (largest >= kLargestShare) {
    throw tk::BadInput(largest, " is not a share of the image, from 0 to 1; divide pixels by the ",
                       "image's width and height");
  }
  return numbers;
}

Box box_of(std::span<const double> numbers) {
  if (numbers.size() == 4) return Box::centered(numbers[0], numbers[1], numbers[2], numbers[3]);
  Box hull{numbers[0], numbers[1], numbers[0], numbers[1]};
  for (size_t i = 2; i < numbers.size(); i += 2) {
    hull = {std::min(hull.x0, numbers[i]), std::min(hull.y0, numbers[i + 1]),
            std::max(hull.x1, numbers[i]), std::max(hull.y1, numbers[i + 1])};
  }
  return hull;
}

/// Under labels/, or else beside the image.
std::optional<fs::path> find_label_file(const fs::path& image) {
  for (fs::path file : {yolo::under_labels(image).value_or(image), image}) {
    for (const char* suffix : {".txt", ".TXT"}) {
      // A broken link counts, so that it is reported.
      if (std::error_code absent;
          fs::exists(fs::symlink_status(file.replace_extension(suffix), absent)))
        return file;
    }
  }
  return std::nullopt;
}

class Yolo : public common::DetectionIndex {
 public:
  static bool recognize(const std::string& path) { return yolo::is_dataset(path); }

  explicit Yolo(const tk::Setup& setup)
      : DetectionIndex(setup, fs::is_directory(setup.path) ? fs::path(setup.path)
                                                           : fs::path(setup.path).parent_path()),
        layout_(yolo::read_layout(setup.path)) {
    name_classes(setup.path);
    for (const auto& [split, sources] : layout_.splits) add_split(split, sources);
    for (const auto& [split, sources] : layout_.splits)
      std::ranges::for_each(sources, [&](const fs::path& source) { report_orphans(source); });
    warn_of_unlisted();
    assign_ids(stems_);
    describe(setup);
    if (setup.description["sources"]) declare_sources(setup);
  }

 private:
  void declare_sources(const tk::Setup& setup) const {
    std::set<fs::path> places;
    for (const auto& [split, sources] : layout_.splits)
      places.insert(sources.begin(), sources.end());
    for (const auto& [path, image] : by_path_) {
      if (const auto labels = yolo::under_labels(path)) places.insert(labels->parent_path());
    }
    for (const fs::path& place : places) common::declare_source(setup, place);
  }

  /// Without names of its own, the dataset takes those that the run has fixed, by their order.
  void name_classes(const std::string& place) {
    auto& names = layout_.names;
    if (names.empty()) {
      for (const std::string& name : classes()) names.emplace(names.size(), name);
      if (names.empty()) invent_names(layout_.class_count);
      invents_names_ = names.empty();
    }
    std::set<std::string> seen;
    for (const auto& [number, name] : names) {
      add_class(name);
      if (!seen.insert(name).second)
        tk::report_problem(TK_WARNING, place, "two classes are called '" + name + "', and are one");
    }
  }

  void invent_names(int64_t count) {
    for (int64_t number = std::ssize(layout_.names); number < count; ++number)
      add_class(layout_.names[number] = tk::concat("class_", number));
  }

  std::vector<fs::path> images_of(const fs::path& source) const {
    std::vector<fs::path> files;
    if (fs::is_directory(source)) {
      add_files_below(source, files);
      std::erase_if(files, std::not_fn(common::is_image_file));
      return files;
    }
    if (common::is_image_file(source)) return {source};
    std::vector<std::string> lines = common::read_lines(source);
    std::erase(lines, "");
    return common::locate_files(lines, {source.parent_path(), layout_.root}, source);
  }

  void add_split(const std::string& split, const std::vector<fs::path>& sources) {
    add_to_split(split, nullptr);
    std::unordered_set<std::string> seen;
    for (const fs::path& source : sources) {
      const std::vector<fs::path> paths = images_of(source);
      bool labelled = false;
      for (const fs::path& path : paths) {
        const std::optional<fs::path> labels = find_label_file(path);
        labelled = labelled || labels.has_value();
        if (seen.insert(path).second) {
          add_to_split(split, image_of(path, labels, source));
        } else {
          tk::report_problem(TK_WARNING, source,
                             path.string() + " is listed again, and is used once");
        }
      }
      if (labelled) continue;
      tk::report_problem(
          TK_WARNING, source,
          tk::concat("none of its ", paths.size(), " images has a label file, under ",
                     "labels/ or beside it, so all count as without objects"));
    }
  }

  /// Splits may overlap, so each file is read once.
  ImagePointer image_of(const fs::path& path, const std::optional<fs::path>& labels,
                        const fs::path& source) {
    const auto [entry, is_new] = by_path_.try_emplace(path);
    if (!is_new) return entry->second;
    ImagePointer image =
        make_image({.path = path, .id = "", .in_shares = true}, [&] { return source.string(); });
    if (image && labels && !read_labels(*labels, *image)) image = nullptr;
    stems_.emplace_back(path.stem(), image);
    return entry->second = image;
  }

  /// False if the image's objects cannot be known.
  bool read_labels(const fs::path& file, common::IndexedImage& image) {
    if (const auto [owner, is_new] = owners_.try_emplace(file, image.path); !is_new) {
      tk::report_problem(TK_ERROR, file,
                         tk::concat("it could be for ", owner->second.filename().string(), " or ",
                                    image.path.filename().string()));
      return false;
    }
    std::vector<std::string> lines;
    if (!common::report_fault([&] { return file.string(); },
                              [&] { lines = common::read_lines(file); }))
      return false;
    std::set<std::vector<double>> seen;
    for (size_t i = 0; i < lines.size(); ++i) {
      if (lines[i].empty()) continue;
      const Place place = [&] { return tk::concat(file.string(), ":", i + 1); };
      common::report_fault(place, [&] {
        const std::vector<double> numbers = numbers_of(lines[i], layout_.keypoint_numbers);
        if (seen.insert(numbers).second) {
          add_object(image, name_of(numbers[0]), {.box = box_of(std::span(numbers).subspan(1))},
                     place);
        } else {
          tk::report_problem(TK_WARNING, place(), "the line repeats another, and is not used");
        }
      });
    }
    return true;
  }

  const std::string& name_of(double number) {
    if (number < 0 || number > 1e9 || number != std::trunc(number))
      throw tk::BadInput("the class ", number, " must be a whole number from 0");
    if (invents_names_ && number < kMostUnnamedClasses) invent_names(std::llround(number) + 1);
    const auto named = layout_.names.find(std::llround(number));
    if (named != layout_.names.end()) return named->second;
    throw tk::BadInput("the class ", number, " has no name: there are ", layout_.names.size(),
                       " names, and numbers count from 0");
  }

  void report_orphans(const fs::path& source) const {
    const std::optional<fs::path> folder =
        yolo::under_labels(fs::is_directory(source / "images") ? source / "images" : source);
    if (!folder || !fs::is_directory(source)) return;
    std::vector<fs::path> files;
    add_files_below(*folder, files);
    for (const fs::path& file : files) {
      if (common::lowercase(file.extension()) == ".txt" && file.filename() != "classes.txt" &&
          !owners_.contains(file))
        tk::report_problem(TK_ERROR, file, source.string() + " has no image of this name");
    }
  }

  yolo::Layout layout_;
  bool invents_names_ = false;
  std::unordered_map<std::string, ImagePointer> by_path_;
  std::unordered_map<std::string, fs::path> owners_;  ///< Each label file's image.
  Stems stems_;
};

}  // namespace

TK_PLUGIN(tk::dataset<Yolo>("yolo"))
