#include "common/masks/segments.hpp"

#include <sstream>

#include <boost/algorithm/string/join.hpp>

#include "common/files/names.hpp"
#include "toolkit/sdk/ops.hpp"

namespace common {
namespace {

/// "Left kidney" is "left_kidney".
std::string plain_spelling(const std::string& name) {
  std::string plain = folded(name);
  std::ranges::replace_if(plain, [](char letter) { return letter == ' ' || letter == '-'; }, '_');
  return plain;
}

/// Without a name if the file lists none there.
Segment segment_at(const std::vector<Segment>& segments, int64_t layer, int64_t value) {
  const auto found = std::ranges::find_if(segments, [&](const Segment& segment) {
    return segment.layer == layer && segment.value == value;
  });
  return found != segments.end() ? *found : Segment{"", layer, value};
}

[[noreturn]] void refuse_segment(const Segment& segment, const Labels& labels,
                                 const std::string& file) {
  throw tk::BadInput(file, ": its segment ", segment.name.empty() ? "" : "'" + segment.name + "' ",
                     "of value ", segment.value, " is none of the classes (",
                     boost::join(labels.names(), ", "), "); rename it, or add it to them");
}

}  // namespace

bool is_mere_number(const std::string& name) {
  std::string word = plain_spelling(name);
  word.erase(word.find_last_not_of("0123456789_") + 1);
  return word.empty() || word == "segment" || word == "class" || word == "label";
}

bool is_class_name(const std::string& name) {
  return !is_background(name) && plain_spelling(name) != "ignore";
}

size_t class_named(const std::vector<LabelClass>& classes, const std::string& name) {
  auto found = std::ranges::find(classes, name, &LabelClass::name);
  if (found == classes.end()) {
    found = std::ranges::find(classes, plain_spelling(name),
                              [](const LabelClass& entry) { return plain_spelling(entry.name); });
  }
  return found == classes.end() ? 0 : found - classes.begin() + 1;
}

std::optional<size_t> meaning_of(const Segment& segment, const std::vector<Segment>& segments,
                                 const Labels& labels, Labels::Unknown unknown) {
  if (const size_t id = class_named(labels.classes, segment.name)) return id;
  if (segment.value == labels.ignore || plain_spelling(segment.name) == "ignore") return kIgnored;
  if (is_background(segment.name)) return 0;

  const auto by_value =
      std::ranges::find(labels.classes, std::optional(segment.value), &LabelClass::value);
  if (by_value == labels.classes.end()) return std::nullopt;
  const size_t id = by_value - labels.classes.begin() + 1;
  const bool is_taken = std::ranges::any_of(segments, [&](const Segment& other) {
    return class_named(labels.classes, other.name) == id;
  });
  const bool names_differ = !is_mere_number(segment.name) && !is_mere_number(by_value->name);
  if (is_taken || (names_differ && unknown == Labels::Unknown::kRefuse)) return std::nullopt;
  return id;
}

std::string segments_text(const std::vector<Segment>& segments) {
  std::string text;
  for (auto [name, layer, value] : segments) {
    std::ranges::replace(name, '\n', ' ');
    text += tk::concat(layer, " ", value, " ", trim(name), "\n");
  }
  return text;
}

std::vector<Segment> segments_of(const tk::Record& file) {
  std::vector<Segment> segments;
  std::istringstream lines(file.text("segments"));
  for (Segment next; lines >> next.layer >> next.value && std::getline(lines, next.name);)
    segments.push_back({std::string(trim(next.name)), next.layer, next.value});
  return segments;
}

void MaskLayers::add(const tk::Tensor& mask, uint8_t offset) {
  const auto ids = mask.values<uint8_t>();
  for (size_t i = 0; i < ids.size(); ++i) {
    if (ids[i] != 0) add_voxel(i, static_cast<uint8_t>(ids[i] + offset));
  }
}

void MaskLayers::add_voxel(size_t voxel, uint8_t id) {
  // Only the first layer can say that a voxel is ignored.
  const auto fits = [&](uint8_t held) { return held == 0 || held == id || id == kIgnored; };
  size_t layer = 0;
  while (layer < layers_.size() && !fits(layers_[layer][voxel])) ++layer;
  if (layer == layers_.size())
    layers_.push_back(tk::Tensor::create<uint8_t>(layers_[0].tensor().shape()));
  layers_[layer][voxel] = id;
}

tk::Tensor MaskLayers::joined() const {
  std::vector<tk::Tensor> tensors;
  tensors.reserve(layers_.size());
  for (const auto& layer : layers_) tensors.push_back(layer.tensor());
  return cat(tensors, 0);
}

tk::Tensor mask_by_names(const Labels& labels, const tk::Record& file, const tk::Tensor& values,
                         Labels::Unknown unknown) {
  const std::string path = file.text("path");
  const std::vector<Segment> segments = segments_of(file);
  if (segments.empty()) return labels.to_mask(values, path, unknown);

  MaskLayers layers(slice(values, 0, 0, 1).shape());
  for (int64_t layer = 0; layer < values.size(0); ++layer) {
    const tk::Tensor plane = slice(values, 0, layer, layer + 1);
    // The layer's values stand for the classes' positions, as a picture's colours do.
    Labels own = Labels::of_values({}, labels.names(), std::nullopt, path);
    for (const int64_t value : label_values(plane, path)) {
      if (value == 0) continue;
      const Segment segment = segment_at(segments, layer, value);
      const std::optional<size_t> id = meaning_of(segment, segments, labels, unknown);
      if (!id && unknown == Labels::Unknown::kRefuse) refuse_segment(segment, labels, path);
      own.colors[value] = static_cast<int64_t>(id.value_or(0));
    }
    layers.add(own.to_mask(plane, path));
  }
  return layers.joined();
}

void LabelSurvey::add(const fs::path& file) {
  tk::Record record;
  record.read(file);
  const tk::Tensor values = record["image"];
  const std::vector<Segment> segments =
      segment_names_ ? segments_of(record) : std::vector<Segment>();
  if (segments.empty()) {
    unnamed_.merge(label_values(values, file));
    return;
  }
  for (int64_t layer = 0; layer < values.size(0); ++layer) {
    for (const int64_t value : label_values(slice(values, 0, layer, layer + 1), file)) {
      const Segment segment = segment_at(segments, layer, value);
      if (value == 0 || is_mere_number(segment.name)) {
        unnamed_.insert(value);
      } else if (is_class_name(segment.name)) {
        add_named(segment, file);
      }
    }
  }
}

void LabelSurvey::add_named(const Segment& segment, const fs::path& file) {
  const size_t id = class_named(named_, segment.name);
  const std::optional value(segment.value);
  const bool agrees = id != 0 ? named_[id - 1].value == value
                              : std::ranges::count(named_, value, &LabelClass::value) == 0;
  if (!agrees && renumbered_.empty()) renumbered_ = file;
  if (id == 0) named_.push_back({segment.name, value});
}

Labels LabelSurvey::labels(std::vector<std::string> names, std::optional<int64_t> ignore,
                           const std::string& place) const {
  std::vector<LabelClass> named = named_;
  std::erase_if(named, [&](const LabelClass& entry) {
    return entry.value == ignore && std::ranges::count(names, entry.name) == 0;
  });
  std::set<int64_t> values = unnamed_;
  values.erase(0);
  if (ignore) values.erase(*ignore);
  if (named.empty()) return Labels::of_values(values, names, ignore, place);

  if (names.empty() && !renumbered_.empty()) {
    if (!values.empty()) {
      throw tk::BadInput(renumbered_.string(),
                         ": its segments are numbered unlike those of other files, and some labels "
                         "have no name; list the classes in classes.txt");
    }
    names = Labels{named}.names();
  }
  if (!names.empty()) {
    const auto is_named = [&](const std::string& name) { return class_named(named, name) != 0; };
    const bool keeps_values =
        values.empty() && renumbered_.empty() && std::ranges::all_of(names, is_named);
    Labels listed = Labels::of_values(values, names, ignore, place);
    for (LabelClass& entry : listed.classes) {
      if (keeps_values) entry.value = named[class_named(named, entry.name) - 1].value;
    }
    return listed;
  }

  for (const LabelClass& entry : named) values.insert(entry.value.value_or(0));
  Labels found = Labels::of_values(values, {}, ignore, place);
  for (LabelClass& entry : found.classes) {
    const auto own = std::ranges::find(named, entry.value, &LabelClass::value);
    if (own != named.end()) entry.name = own->name;
  }
  return found;
}

}  // namespace common
