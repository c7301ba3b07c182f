#include "common/masks/labels.hpp"

#include <cmath>
#include <regex>

#include "common/files/names.hpp"

namespace common {
namespace {

constexpr size_t kMostClasses = 254;

std::string spelled(int64_t value) {
  if (value < kColorBit) return std::to_string(value);
  return tk::concat("rgb(", value >> 16 & 255, ",", value >> 8 & 255, ",", value & 255, ")");
}

/// Calls `visit(value, first, end)` for each run of equal values.
template <class Visit>
void for_each_run(const tk::Tensor& tensor, const std::string& file, const Visit& visit) {
  if (tensor.size(0) != 1)
    throw tk::BadInput(file, ": labels must have one channel, not ", tensor.size(0));
  const auto over = [&](const auto& values) {
    for (size_t first = 0, end = 0; first < values.size(); first = end) {
      const auto value = static_cast<double>(values[first]);
      if (!(std::abs(value - std::round(value)) < 1e-3 && std::abs(value) < 1e15)) {
        throw tk::BadInput(file, ": it holds ", value,
                           ", and labels must be whole numbers; was it resampled linearly?");
      }
      while (end < values.size() && values[end] == values[first]) ++end;
      visit(std::llround(value), first, end);
    }
  };
  if (tensor.dtype() == TK_UINT8) {
    over(tensor.values<uint8_t>());
  } else if (tensor.dtype() == TK_INT32) {
    over(tensor.values<int32_t>());
  } else {
    over(tensor.values<float>());
  }
}

/// The lines that are neither blank nor comments, by their numbers.
std::map<size_t, std::string> entries_of(const fs::path& file) {
  std::map<size_t, std::string> entries;
  size_t number = 0;
  for (const std::string& line : read_lines(file)) {
    ++number;
    if (!line.empty() && !line.starts_with('#') && line != "__ignore__") entries[number] = line;
  }
  if (entries.empty()) throw tk::BadInput(file.string(), ": it names no class");
  return entries;
}

/// Names in order, or lines of a value and a name.
Labels read_class_list(const fs::path& file) {
  const std::map<size_t, std::string> entries = entries_of(file);
  const std::regex numbered(R"((\d{1,7})(?:\.0*)?[ \t:,=]+(.{1,200}))");
  const bool has_values = std::ranges::all_of(entries, [&](const auto& entry) {
    return entry.second.size() < 256 && std::regex_match(entry.second, numbered);
  });
  Labels labels;
  for (const auto& [number, line] : entries) {
    if (std::smatch match; has_values && std::regex_match(line, match, numbered)) {
      if (std::stoll(match.str(1)) != 0)
        labels.classes.push_back({match.str(2), std::stoll(match.str(1))});
    } else if (!labels.classes.empty() || !is_background(line)) {
      labels.classes.push_back({line, std::nullopt});
    }
  }
  return labels;
}

/// CVAT's lines of name:red,green,blue::, in the order of their indices.
Labels read_label_map(const fs::path& file) {
  const std::map<size_t, std::string> entries = entries_of(file);
  const char* level = R"(\s*(\d{1,3})(?:\.0*)?\s*)";
  const std::regex form(
      tk::concat(R"(([^:]*[^:\s])\s*:)", level, ",", level, ",", level, "(:.*)?"));
  Labels labels;
  for (const auto& [number, line] : entries) {
    std::smatch match;
    const auto part = [&](size_t i) { return std::stoi(match.str(i)); };
    if (line.size() > 1000 || !std::regex_match(line, match, form) ||
        std::max({part(2), part(3), part(4)}) > 255) {
      throw tk::BadInput(file.string(), ":", number, ": write each class as name:red,green,blue");
    }
    const int64_t color = color_value(part(2), part(3), part(4));
    const bool background = is_background(match.str(1));
    if (!background) labels.classes.push_back({match.str(1), std::ssize(labels.classes) + 1});
    if (!labels.colors.emplace(color, background ? 0 : labels.classes.size()).second)
      throw tk::BadInput(file.string(), ":", number, ": an earlier class has the same colour");
  }
  return labels;
}

void require_distinct(const Labels& labels, const std::string& place) {
  if (labels.classes.empty() || labels.classes.size() > kMostClasses) {
    throw tk::BadInput(place, ": it has ", labels.classes.size(),
                       " classes besides the background, and must have from 1 to ", kMostClasses);
  }
  std::set<std::string> names;
  std::set<int64_t> values;
  for (const auto& [name, value] : labels.classes) {
    if (!names.insert(name).second || (value && !values.insert(*value).second))
      throw tk::BadInput(place, ": the class '", name, "' has the name or the value of another");
  }
}

/// A value that no region covers is background.
tk::Tensor layers_of_regions(const Labels& labels, const tk::Tensor& values,
                             const std::string& file) {
  std::map<int64_t, std::vector<uint8_t>> meanings;
  tk::Shape shape = values.shape();
  for (const auto& [name, region] : labels.regions) {
    for (const int64_t value : region)
      shape[0] = std::max(shape[0], std::ssize(meanings[value] = labels.regions_of(value)));
  }
  if (labels.ignore) meanings[*labels.ignore] = {kIgnored};
  const auto mask = tk::Tensor::create<uint8_t>(shape);
  const int64_t voxels = values.numel();
  for_each_run(values, file, [&](int64_t value, size_t first, size_t end) {
    uint8_t* layer = mask.data();
    for (const uint8_t id : meanings[value]) {
      std::fill(layer + first, layer + end, id);
      layer += voxels;
    }
  });
  return mask.tensor();
}

}  // namespace

std::optional<Labels> Labels::listed_in(const fs::path& folder) {
  for (const auto& file : {fs::is_regular_file(folder) ? std::optional(folder) : std::nullopt,
                           find_file(folder, "labelmap.txt"), find_file(folder, "classes.txt")}) {
    if (!file) continue;
    Labels labels =
        lowercase(file->stem()) == "labelmap" ? read_label_map(*file) : read_class_list(*file);
    require_distinct(labels, *file);
    return labels;
  }
  return std::nullopt;
}

std::optional<Labels> Labels::remembered(const tk::Node& description) {
  const tk::Node statistics = description["statistics"];
  const auto names = description["classes"].list<std::string>();
  const auto values = statistics["label_values"].list<int64_t>();
  if (values.empty() || values.size() != names.size()) return std::nullopt;
  Labels labels{{}, ignore_option(statistics)};
  for (size_t i = 0; i < names.size(); ++i) labels.classes.push_back({names[i], values[i]});
  for (size_t i = 0; i < std::min(names.size(), statistics["regions"].size()); ++i)
    labels.regions[names[i]] = statistics["regions"].at(i).list<int64_t>();
  return labels;
}

Labels Labels::of_values(std::set<int64_t> values, const std::vector<std::string>& names,
                         std::optional<int64_t> ignore, const std::string& place) {
  values.erase(0);
  if (ignore) values.erase(*ignore);
  if (!values.empty() && *values.begin() < 0) {
    throw tk::BadInput(place, ": its labels hold ", *values.begin(),
                       "; if that marks what to ignore, set the option ignore to it");
  }
  if (!values.empty() && *values.rbegin() + 1 == std::ssize(names)) {
    tk::log(TK_WARNING, tk::concat(place, ": no label is of the last class, '", names.back(),
                                   "'; if '", names.front(), "' stands for 0, call it background"));
  }
  if (!names.empty() && (values.empty() || *values.rbegin() <= std::ssize(names))) {
    for (int64_t value = 1; value <= std::ssize(names); ++value) values.insert(value);
  }
  if (!names.empty() && names.size() != values.size()) {
    throw tk::BadInput(place, ": ", names.size(), " classes are named, but the labels hold ",
                       values.size(), " values besides 0, up to ", spelled(*values.rbegin()),
                       "; name them all, or set the option ignore to the one that is no class");
  }
  Labels labels{{}, ignore};
  for (const int64_t value : values) {
    labels.classes.push_back({names.empty() ? (value < kColorBit ? "class_" : "") + spelled(value)
                                            : names[labels.classes.size()],
                              value});
  }
  require_distinct(labels, place);
  return labels;
}

std::vector<std::string> Labels::names() const {
  std::vector<std::string> all;
  all.reserve(classes.size());
  for (const LabelClass& entry : classes) all.push_back(entry.name);
  return all;
}

std::vector<uint8_t> Labels::regions_of(int64_t value) const {
  std::vector<uint8_t> ids;
  for (size_t id = classes.size(); id > 0; --id) {
    const auto region = regions.find(classes[id - 1].name);
    if (region == regions.end() || std::ranges::count(region->second, value) == 0) continue;
    ids.insert(classes[id - 1].value == value ? ids.begin() : ids.end(), id);
  }
  return ids;
}

bool Labels::has_color_values() const {
  return std::ranges::any_of(classes, [](const auto& entry) { return entry.value >= kColorBit; });
}

void Labels::reorder(const std::vector<std::string>& names) {
  const std::vector<LabelClass> former = std::exchange(classes, {});
  for (const std::string& name : names) {
    const auto own = std::ranges::find(former, name, &LabelClass::name);
    classes.push_back(own != former.end() ? *own : LabelClass{name, std::nullopt});
  }
}

void Labels::finalize(const tk::Setup& setup) {
  std::erase_if(classes, [&](const LabelClass& entry) { return ignore && entry.value == ignore; });
  require_distinct(*this, setup.path);
  const auto known = setup.description["classes"].list<std::string>();
  const auto is_known = [&](const LabelClass& entry) {
    return std::ranges::count(known, entry.name) != 0;
  };
  if (std::ranges::all_of(classes, is_known)) reorder(known);
  setup.describe.set("classes", names());

  std::vector<int64_t> values;
  for (const LabelClass& entry : classes) {
    if (entry.value) values.push_back(*entry.value);
  }
  if (values.size() != classes.size()) return;
  if (std::ranges::max(values) <= UINT16_MAX) setup.describe.set("category_ids", values);
  setup.describe["statistics"].set("label_values", values);
  if (ignore) setup.describe["statistics"].set("ignore", *ignore);
  if (regions.empty()) return;
  setup.describe["statistics"].set("regions", std::vector<int64_t>());
  for (const LabelClass& entry : classes)
    setup.describe["statistics"]["regions"].append().assign(regions[entry.name]);
}

tk::Tensor Labels::to_mask(const tk::Tensor& values, const std::string& file,
                           Unknown unknown) const {
  if (!regions.empty()) return layers_of_regions(*this, values, file);
  std::map<int64_t, uint8_t> meanings{{0, 0}};
  for (size_t i = 0; i < classes.size(); ++i) meanings[classes[i].value.value_or(0)] = i + 1;
  meanings[0] = 0;
  const std::map<int64_t, uint8_t> of_indices = meanings;
  for (const auto& [color, value] : colors)
    meanings[color] = of_indices.contains(value) ? of_indices.at(value) : kIgnored;
  if (ignore) meanings[*ignore] = kIgnored;

  const auto mask = tk::Tensor::create<uint8_t>(values.shape());
  for_each_run(values, file, [&](int64_t value, size_t first, size_t end) {
    if (const auto found = meanings.find(value); found != meanings.end()) {
      std::fill(mask.data() + first, mask.data() + end, found->second);
    } else if (unknown == Unknown::kRefuse) {
      throw tk::BadInput(
          file, ": it holds the label ", spelled(value),
          ", which is no class; add it to the classes, or set the option ignore=", value);
    }
  });
  return mask.tensor();
}

std::set<int64_t> label_values(const tk::Tensor& values, const std::string& file) {
  std::set<int64_t> found;
  for_each_run(values, file, [&](int64_t value, size_t /*first*/, size_t /*end*/) {
    if (found.insert(value).second && found.size() > kMostClasses + 2)
      throw tk::BadInput(file, ": it holds too many values to be labels; is it an image?");
  });
  return found;
}

}  // namespace common
