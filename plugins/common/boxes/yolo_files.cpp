#include "common/boxes/yolo_files.hpp"

#include <unordered_set>

#include "common/files/locate.hpp"
#include "common/files/names.hpp"
#include "common/files/sources.hpp"

namespace yolo {
namespace {

using tk::Box;
using Splits = std::map<std::string, std::vector<Image>>;

/// No share of an image comes near this, and a box in pixels hardly stays below it.
constexpr double kLargestShare = 2;

/// `above` holds the folders on the way here, to which a link may lead back.
void add_files_below(const fs::path& folder, std::vector<fs::path>& files,
                     std::set<fs::path> above = {}) {
  if (!fs::is_directory(folder) || !above.insert(fs::canonical(folder)).second) return;
  std::ranges::move(common::files_in(folder, ""), std::back_inserter(files));
  for (const fs::path& child : common::folders_in(folder)) add_files_below(child, files, above);
}

std::vector<double> numbers_of(std::string_view line) {
  std::vector<double> numbers;
  for (line = common::trim(line); !line.empty();) {
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    const std::optional<double> number = common::parse_number(word);
    if (!number) {
      throw tk::BadInput("'", word, "' is not a number; a line is class x y width height, with ",
                         "spaces between them and points for decimals");
    }
    numbers.push_back(*number);
    line = common::trim(line.substr(word.size()));
  }
  return numbers;
}

/// How many of a line's numbers are its class and its box or outline.
size_t box_length(const std::vector<double>& numbers, const Keypoints& keypoints) {
  const size_t count = numbers.size();
  const auto posed = static_cast<size_t>(5 + keypoints.joints * keypoints.each);
  if (count == 5 || count == posed) return 5;
  if (posed > 5) {
    throw tk::BadInput("the line has ", count, " numbers, but with the kpt_shape [",
                       keypoints.joints, ", ", keypoints.each, "] it needs ", posed);
  }
  if (count > 5 && count % 2 == 1) return count;
  throw tk::BadInput("the line has ", count, " numbers; it needs class x y width height, or a ",
                     "class and the x y of an outline's points");
}

/// From the numbers of a box or of an outline.
Box box_of(std::span<const double> numbers) {
  if (const double largest = std::ranges::max(numbers); largest >= kLargestShare) {
    throw tk::BadInput(largest, " is not a share of the image, from 0 to 1; divide pixels by the ",
                       "image's width and height");
  }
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
  for (fs::path file : {under_labels(image).value_or(image), image}) {
    for (const char* suffix : {".txt", ".TXT"}) {
      // A broken link counts, so that it is reported.
      if (std::error_code absent;
          fs::exists(fs::symlink_status(file.replace_extension(suffix), absent)))
        return file;
    }
  }
  return std::nullopt;
}

std::vector<fs::path> images_of(const fs::path& source, const fs::path& root) {
  std::vector<fs::path> files;
  if (fs::is_directory(source)) {
    add_files_below(source, files);
    std::erase_if(files, std::not_fn(common::is_image_file));
    return files;
  }
  if (common::is_image_file(source)) return {source};
  return common::locate_files(common::read_name_list(source), {source.parent_path(), root}, source);
}

std::vector<Image> list_images(const std::vector<fs::path>& sources, const fs::path& root) {
  std::vector<Image> images;
  std::unordered_set<std::string> seen;
  for (const fs::path& source : sources) {
    const std::vector<fs::path> paths = images_of(source, root);
    if (paths.empty()) tk::report_problem(TK_WARNING, source, "it has no images");
    for (const fs::path& path : paths) {
      tk::throw_if_cancelled();
      if (!seen.insert(path).second) {
        tk::report_problem(TK_WARNING, source,
                           path.string() + " is listed again, and is used once");
      } else if (std::error_code absent; !fs::is_regular_file(path, absent)) {
        tk::report_problem(TK_ERROR, source, "the image " + path.string() + " does not exist");
      } else {
        images.push_back({path, find_label_file(path)});
      }
    }
  }
  return images;
}

std::string lack_of_labels(size_t count, const fs::path& image) {
  const std::optional<fs::path> labels = under_labels(image);
  return tk::concat("none of its ", count, " images has a label file, ",
                    labels ? "in " + labels->parent_path().string() : "under labels/",
                    " or beside it");
}

/// One image without a label file is a negative, but a whole folder's may have been mislaid.
void warn_of_unlabelled_folders(const std::vector<Image>& images) {
  std::map<fs::path, std::vector<const Image*>> folders;
  for (const Image& image : images) folders[image.path.parent_path()].push_back(&image);
  for (const auto& [folder, own] : folders) {
    if (std::ranges::any_of(own, [](const Image* image) { return image->labels.has_value(); }))
      continue;
    tk::report_problem(
        TK_WARNING, folder,
        lack_of_labels(own.size(), own[0]->path) +
            ", so all count as without objects; an empty one says that this is meant");
  }
}

Splits list_splits(const Layout& layout) {
  Splits splits;
  std::string refusal;
  for (const auto& [split, sources] : layout.splits) {
    std::vector<Image> images = list_images(sources, layout.root);
    const auto is_labelled = [](const Image& image) { return image.labels.has_value(); };
    if (images.empty() || std::ranges::any_of(images, is_labelled)) {
      warn_of_unlabelled_folders(images);
      splits[split] = std::move(images);
      continue;
    }
    const std::string message = tk::concat(lack_of_labels(images.size(), images[0].path),
                                           ", so it cannot be the split '", split, "'");
    // A test set is often published without its labels.
    tk::report_problem(split == "test" ? TK_WARNING : TK_ERROR, sources[0], message);
    if (refusal.empty() || split == "train") refusal = sources[0].string() + ": " + message;
  }
  if (splits.empty()) throw tk::BadInput(refusal, "; add the labels");
  return splits;
}

std::vector<fs::path> label_folders(const Splits& splits) {
  std::set<fs::path> folders;
  for (const auto& [split, images] : splits) {
    for (const Image& image : images) {
      if (image.labels) folders.insert(image.labels->parent_path());
    }
  }
  return {folders.begin(), folders.end()};
}

}  // namespace

Files::Files(const tk::Setup& setup)
    : layout_(read_layout(setup.path)),
      splits_(list_splits(layout_)),
      classes_(
          layout_,
          setup.options["by_name"].as<bool>() ? label_folders(splits_) : std::vector<fs::path>(),
          setup.description["classes"].list<std::string>()) {}

bool Files::read(const Image& image,
                 const std::function<void(const Line&, const common::Place&)>& take) {
  if (!image.labels) return true;
  const fs::path& file = *image.labels;
  if (const fs::path& owner = owners_.try_emplace(file, image.path).first->second;
      owner != image.path) {
    tk::report_problem(TK_ERROR, file,
                       tk::concat("it could be for ", owner.filename().string(), " or ",
                                  image.path.filename().string()));
    return false;
  }
  const fs::path folder = file.parent_path();
  std::vector<std::string> lines;
  if (!classes_.are_known_in(folder) ||
      !common::report_fault([&] { return file.string(); },
                            [&] { lines = common::read_lines(file); }))
    return false;
  std::set<std::vector<double>> seen;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].empty()) continue;
    const common::Place place = [&] { return tk::concat(file.string(), ":", i + 1); };
    common::report_fault(place, [&] {
      const std::vector<double> numbers = numbers_of(lines[i]);
      const size_t length = box_length(numbers, layout_.keypoints);
      const Box box = box_of(std::span(numbers).subspan(1, length - 1));
      if (seen.emplace(numbers.begin(), numbers.begin() + static_cast<int64_t>(length)).second) {
        take({classes_.name_of(numbers[0], folder), box, std::span(numbers).subspan(length),
              std::span(numbers).subspan(1, length > 5 ? length - 1 : 0)},
             place);
      } else {
        tk::report_problem(TK_WARNING, place(), "the line repeats another, and is not used");
      }
    });
  }
  return true;
}

void Files::finish(const tk::Setup& setup) const {
  for (const auto& [split, images] : splits_) {
    for (const fs::path& source : layout_.splits.at(split)) report_orphans(source);
  }
  if (!setup.description["sources"]) return;
  std::set<fs::path> places;
  for (const auto& [split, sources] : layout_.splits) places.insert(sources.begin(), sources.end());
  for (const auto& [split, images] : splits_) {
    for (const Image& image : images) {
      if (const auto labels = under_labels(image.path)) places.insert(labels->parent_path());
    }
  }
  for (const fs::path& place : places) common::declare_source(setup, place);
}

void Files::report_orphans(const fs::path& source) const {
  const std::optional<fs::path> folder =
      under_labels(fs::is_directory(source / "images") ? source / "images" : source);
  if (!folder || !fs::is_directory(source)) return;
  std::vector<fs::path> files;
  add_files_below(*folder, files);
  for (const fs::path& file : files) {
    if (is_label_file(file) && !owners_.contains(file))
      tk::report_problem(TK_ERROR, file, source.string() + " has no image of this name");
  }
}

}  // namespace yolo
