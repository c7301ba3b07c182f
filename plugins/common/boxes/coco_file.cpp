#include "common/boxes/coco_file.hpp"

#include <algorithm>
#include <span>
#include <unordered_map>

#include <simdjson.h>

#include "common/boxes/rotated_box.hpp"
#include "common/instances/run_lengths.hpp"
#include "toolkit/sdk/error.hpp"

namespace common {
namespace {

namespace json = simdjson::ondemand;

/// What is wrong with the value just read.
struct BadValue : std::runtime_error {
  using runtime_error::runtime_error;
};

std::string_view text_of(json::value value) {
  if (value.type() == json::json_type::string) return value.get_string();
  return trim(value.raw_json_token());
}

/// Some tools write numbers in quotes, and flags as booleans.
double number_of(json::value value) {
  const std::string_view text = text_of(value);
  if (text == "true" || text == "false") return text == "true" ? 1 : 0;
  if (const auto number = parse_number(text)) return *number;
  throw BadValue(tk::concat("'", text, "' is not a number"));
}

std::vector<double> numbers_of(json::value list) {
  std::vector<double> numbers;
  for (const json::value item : list.get_array()) numbers.push_back(number_of(item));
  return numbers;
}

std::vector<std::string> names_of(json::value list) {
  std::vector<std::string> names;
  for (const json::value item : list.get_array()) names.emplace_back(trim(text_of(item)));
  return names;
}

std::string id_of(json::value value) {
  const std::string_view text = text_of(value);
  const std::optional<int64_t> number = parse_whole_number(text);
  return number ? std::to_string(*number) : std::string(text);
}

/// Calls `visit(key, value)` for each member that is not null.
template <class Visit>
void for_each_member(json::object object, const Visit& visit) {
  for (json::field field : object) {
    const std::string_view key = field.unescaped_key();
    if (field.value().type() != json::json_type::null) visit(key, field.value());
  }
}

CocoFile::Image read_image(json::object object) {
  CocoFile::Image image;
  for_each_member(object, [&](std::string_view key, json::value value) {
    if (key == "id") image.id = id_of(value);
    if (key == "file_name") image.file_name = text_of(value);
    if (key == "width") image.width = number_of(value);
    if (key == "height") image.height = number_of(value);
  });
  if (image.id.empty()) throw BadValue("an image has no 'id'");
  return image;
}

CocoFile::Category read_category(json::object object) {
  CocoFile::Category category;
  for_each_member(object, [&](std::string_view key, json::value value) {
    if (key == "id") category.id = id_of(value);
    if (key == "name") category.name = trim(text_of(value));
    if (key == "supercategory") category.parent = trim(text_of(value));
    if (key == "keypoints") category.keypoints = names_of(value);
    if (key == "skeleton") {
      for (const json::value limb : value.get_array())
        std::ranges::copy(numbers_of(limb), std::back_inserter(category.limbs));
    }
  });
  if (category.id.empty()) throw BadValue("a category has no 'id'");
  if (category.name.empty()) category.name = category.id;
  return category;
}

/// In degrees, by the annotation's index.
using Rotations = std::map<size_t, double>;

/// CVAT gives a box as it was before it was turned. Users choose the other attributes, and their
/// types.
double rotation_among(json::value attributes) {
  double degrees = 0;
  if (attributes.type() != json::json_type::object) return degrees;
  for_each_member(attributes.get_object(), [&](std::string_view key, json::value value) {
    if (key == "rotation") degrees = parse_number(text_of(value)).value_or(0);
  });
  return degrees;
}

/// The members by which a result names what its numbers stand for.
void read_result_name(std::string_view key, json::value& value, CocoFile::Names& names,
                      CocoFile& file) {
  if (key == "file_name") names.image = text_of(value);
  if (key == "category_name") names.category = trim(text_of(value));
  if (key == "keypoint_names" && file.result_joints.empty()) file.result_joints = names_of(value);
}

void read_run_lengths(json::object object, Outline& outline) {
  std::vector<double> sides;
  for_each_member(object, [&](std::string_view key, json::value value) {
    if (key == "size") sides = numbers_of(value);
    if (key != "counts") return;
    if (value.type() != json::json_type::array) {
      outline.counts = text_of(value);
      return;
    }
    std::vector<int64_t> counts;
    for (const double count : numbers_of(value))
      counts.push_back(std::llround(std::clamp(count, -1.0, 1e13)));
    outline.counts = compress_counts(counts);
  });
  if (outline.counts.empty()) return;
  if (sides.size() != 2 || std::ranges::min(sides) < 1 || std::ranges::max(sides) > kMostMaskSide)
    throw tk::BadInput("its run lengths need a 'size' of height and width, up to ", kMostMaskSide);
  outline.size = {std::llround(sides[0]), std::llround(sides[1])};
}

/// Also as some tools write them: a lone polygon without its list, and points as pairs.
void read_polygons(json::array list, Outline& outline) {
  Polygon lone;
  for (json::value item : list) {
    if (item.type() != json::json_type::array) {
      lone.push_back(number_of(item));
      continue;
    }
    Polygon polygon;
    for (json::value part : item.get_array()) {
      if (part.type() == json::json_type::array) {
        std::ranges::copy(numbers_of(part), std::back_inserter(polygon));
      } else {
        polygon.push_back(number_of(part));
      }
    }
    if (polygon.size() == 2) {
      lone.insert(lone.end(), polygon.begin(), polygon.end());
    } else {
      outline.add(std::move(polygon));
    }
  }
  outline.add(std::move(lone));
}

void read_outline(json::value value, CocoFile& file) try {
  if (value.type() == json::json_type::object)
    read_run_lengths(value.get_object(), file.outlines.back());
  else if (value.type() == json::json_type::array)
    read_polygons(value.get_array(), file.outlines.back());
} catch (const tk::BadInput& error) {
  file.outlines.back() = {};
  file.outline_faults[file.outlines.size() - 1] = error.what();
}

std::optional<std::array<double, 4>> bbox_of(json::value list) {
  const std::vector<double> numbers = numbers_of(list);
  if (numbers.size() != 4) return std::nullopt;
  return std::array{numbers[0], numbers[1], numbers[2], numbers[3]};
}

void read_annotation(json::object object, Outlines outlines, CocoFile& file, Rotations& rotations) {
  if (outlines == Outlines::kRead) file.outlines.emplace_back();
  CocoFile::Annotation& annotation = file.annotations.emplace_back();
  CocoFile::Names names;
  double degrees = 0;
  for_each_member(object, [&](std::string_view key, json::value value) {
    if (key == "image_id") annotation.image_id = id_of(value);
    if (key == "category_id") annotation.category_id = id_of(value);
    if (key == "area") annotation.area = number_of(value);
    if (key == "score") annotation.score = number_of(value);
    if (key == "iscrowd") annotation.crowd = number_of(value) != 0;
    if (key == "keypoints") annotation.keypoints = numbers_of(value);
    if (key == "num_keypoints") annotation.keypoint_count = number_of(value);
    if (key == "attributes") degrees = rotation_among(value);
    if (key == "segmentation" && outlines == Outlines::kRead) read_outline(value, file);
    read_result_name(key, value, names, file);
    if (key == "bbox") annotation.bbox = bbox_of(value);
  });
  if (degrees != 0) rotations[file.annotations.size() - 1] = degrees;
  if (file.is_results) file.result_names.push_back(std::move(names));
}

void take_hulls(CocoFile& file, const Rotations& rotations) {
  if (rotations.empty()) return;
  std::unordered_map<std::string, CocoFile::Image> images;
  for (const CocoFile::Image& image : file.images) images[image.id] = image;
  for (const auto& [index, degrees] : rotations) {
    CocoFile::Annotation& item = file.annotations[index];
    if (!item.bbox) continue;
    const CocoFile::Image& image = images[item.image_id];
    const tk::Box hull = rotated_hull(box_of(*item.bbox), degrees, image.width, image.height);
    item.bbox = {hull.x0, hull.y0, hull.width(), hull.height()};
  }
}

template <class Item, class List>
void read_list(json::array array, Item (*read)(json::object), List& items) {
  for (auto element : array) items.push_back(read(element.get_object()));
}

CocoFile read_document(json::document& document, Outlines outlines) {
  CocoFile file;
  Rotations rotations;
  const auto read_annotations = [&](json::array array) {
    for (auto element : array) read_annotation(element.get_object(), outlines, file, rotations);
  };
  if (document.type() == json::json_type::array) {
    file.is_results = true;
    read_annotations(document.get_array());
  } else {
    for_each_member(document.get_object(), [&](std::string_view key, json::value value) {
      if (key == "images") read_list(value.get_array(), read_image, file.images);
      if (key == "categories") read_list(value.get_array(), read_category, file.categories);
      if (key == "annotations") read_annotations(value.get_array());
    });
  }
  if (document.current_location().error() == simdjson::SUCCESS)
    throw BadValue("text follows the document");
  take_hulls(file, rotations);
  return file;
}

/// Outlines are most of a file. As spaces, those that are not read take no room in the parser's
/// index. Line ends stay, for the sake of errors.
void blank_outlines(std::string& text) {
  constexpr std::string_view kKey = "\"segmentation\"";
  for (size_t at = 0; (at = text.find(kKey, at)) != std::string::npos;) {
    at += kKey.size();
    // Up to the next quote, there is only this member's value and what closes its object.
    const std::string_view value = std::string_view(text).substr(0, text.find('"', at));
    if (!trim(value.substr(at)).starts_with(':')) continue;
    for (size_t close = 0; (close = value.find(']', at)) != std::string::npos; at = close + 1) {
      size_t open = close;
      for (size_t next = at; (next = value.substr(0, close).find('[', next)) < close; ++next)
        open = next + 1;
      for (char& letter : std::span(text).subspan(open, close - open))
        letter = letter == '\n' ? letter : ' ';
    }
  }
}

template <class Item>
void sort_by_id(const fs::path& path, const char* what, std::vector<Item>& items) {
  // Shorter first, which orders numbers by value.
  std::ranges::sort(items, {}, [](const Item& item) {
    return std::pair(item.id.size(), std::string_view(item.id));
  });
  const auto twin = std::ranges::adjacent_find(items, {}, &Item::id);
  if (twin != items.end()) {
    throw tk::BadInput(path.string(), ": two ", what, " have the id ", twin->id,
                       "; give each its own");
  }
}

}  // namespace

CocoFile read_coco_file(const fs::path& path, Outlines outlines) {
  std::string text = read_text(path);
  if (outlines == Outlines::kSkip) blank_outlines(text);
  text.reserve(text.size() + simdjson::SIMDJSON_PADDING);
  json::parser parser;
  json::document document;
  if (const auto error = parser.iterate(text.data(), text.size(), text.capacity()).get(document)) {
    throw tk::BadInput(path.string(), ": not valid JSON: ", simdjson::error_message(error));
  }
  CocoFile file;
  try {
    file = read_document(document, outlines);
  } catch (const std::exception& error) {
    const char* position = text.data() + text.size();
    std::ignore = document.current_location().get(position);
    throw tk::BadInput(place_in(path, text, position - text.data()),
                       ": not valid COCO JSON: ", error.what());
  }
  sort_by_id(path, "images", file.images);
  sort_by_id(path, "categories", file.categories);
  return file;
}

std::string annotation_place(const fs::path& path, const CocoFile& file, size_t index) {
  return tk::concat(path.string(), ": ", file.is_results ? "" : "annotations", "[", index,
                    "] of image ", file.annotations[index].image_id);
}

}  // namespace common
