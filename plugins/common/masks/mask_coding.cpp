#include "common/masks/mask_coding.hpp"

#include <boost/crc.hpp>

#include "common/images/image_files.hpp"
#include "common/masks/masks.hpp"
#include "common/masks/segments.hpp"

namespace common {
namespace {

/// Of black and white masks, no more than this many are looked at.
constexpr size_t kMostSurveyed = 200;
constexpr int kOne = 0x010101;
constexpr int kWhite = 0xFFFFFF;
/// Beside values below this, 255 is the customary mark of what to ignore.
constexpr int64_t kIndexLike = 16;

/// A palette PNG's bytes, with a palette in which each index stands for that grey level; else "".
std::string with_indices_as_greys(const fs::path& file) {
  std::string bytes = read_bytes(file);
  constexpr size_t kColorType = 25;
  if (!bytes.starts_with("\x89PNG") || bytes.size() <= kColorType || bytes[kColorType] != 3)
    return "";
  for (size_t at = 8; at + 12 <= bytes.size();) {
    size_t length = 0;
    for (size_t i = 0; i < 4; ++i) length = length << 8 | static_cast<unsigned char>(bytes[at + i]);
    if (at + 12 + length > bytes.size()) break;
    if (bytes.compare(at + 4, 4, "PLTE") == 0) {
      for (size_t i = 0; i < length; ++i) bytes[at + 8 + i] = static_cast<char>(i / 3);
      boost::crc_32_type crc;
      crc.process_bytes(&bytes[at + 4], length + 4);
      for (size_t i = 0; i < 4; ++i)
        bytes[at + 8 + length + i] = static_cast<char>(crc.checksum() >> (24 - 8 * i));
      return bytes;
    }
    at += 12 + length;
  }
  return "";
}

bool is_grey(const tk::Tensor& colors) {
  const auto values = colors.values<float>();
  const size_t plane = values.size() / 3;
  return std::ranges::equal(values.first(2 * plane), values.last(2 * plane));
}

/// int32 [1, height, width] of indices, grey levels or colours.
tk::Tensor read_values(const fs::path& file, bool palette_indices) {
  if (is_lossy(file)) {
    throw tk::BadInput(file.string(), ": JPEG blurs the classes of a mask; save the masks as PNG, ",
                       kThresholdRemedy);
  }
  const std::string indices = palette_indices ? with_indices_as_greys(file) : "";
  tk::Record record;
  record.read(file, indices.empty() ? std::string_view() : indices);
  if (palette_indices && record.has("palette_indices"))
    return to(record["palette_indices"], TK_INT32);
  const tk::Tensor stored = mask_colors(record["image"], file);
  if (stored.dtype() != TK_UINT8 && is_grey(stored)) {
    const tk::Tensor grey = slice(stored, 0, 0, 1);
    label_values(grey, file);  // It refuses fractions.
    const auto whole = tk::Tensor::create<int32_t>(grey.shape());
    std::ranges::transform(grey.values<float>(), whole.begin(),
                           [](float value) { return std::lround(value); });
    return whole.tensor();
  }
  const tk::Tensor image = to_eight_bits(stored);
  const auto rgb = image.values<uint8_t>();
  const auto values = tk::Tensor::create<int32_t>({1, image.size(1), image.size(2)});
  const size_t count = values.size();
  for (size_t i = 0; i < count; ++i)
    values[i] = color_value(rgb[i], rgb[count + i], rgb[2 * count + i]);
  return values.tensor();
}

/// A file that cannot be read is passed over here, and reported when its sample is.
template <class Visit>
void survey(const std::vector<fs::path>& files, size_t stride, const Visit& visit) {
  for (size_t i = 0; i < files.size(); i += stride) {
    tk::throw_if_cancelled();
    try {
      if (!visit(files[i])) return;
    } catch (const tk::Error& error) {
      if (error.status() != TK_BAD_INPUT) throw;
    }
  }
}

bool are_binary(const std::vector<fs::path>& files) {
  if (std::ranges::all_of(files, is_lossy)) return true;
  std::set<int> foregrounds;
  bool binary = true;
  const auto look = [&](const fs::path& file) {
    if (is_lossy(file)) return true;
    const std::optional<std::set<int>> found = binary_foreground(file);
    if (found) foregrounds.insert(found->begin(), found->end());
    // Masks of 0 and 1 often lie beside masks of 0 and 255.
    binary = found && (foregrounds.size() < 2 || foregrounds == std::set{kOne, kWhite});
    if (!binary) {
      tk::log(TK_INFO, tk::concat("Reading the masks as classes, since ", file.string(),
                                  found ? " has another foreground than those before it"
                                        : " is not binary"));
    }
    return binary;
  };
  const size_t stride = files.size() / kMostSurveyed + 1;
  survey(files, stride, look);
  // A rare class may have masks to itself.
  if (binary && stride > 1 && foregrounds.size() > foregrounds.count(kWhite))
    survey(files, 1, look);
  return binary;
}

/// Adds the values that fill some 2x2 pixels, as those of a smoothed edge seldom do.
void add_solid_values(const tk::Tensor& tensor, std::set<int64_t>& solid) {
  const auto values = tensor.values<int32_t>();
  const auto width = static_cast<size_t>(tensor.size(2));
  int32_t last = -1;
  for (size_t i = 0; i + width + 1 < values.size(); ++i) {
    const int32_t value = values[i];
    if (value == last || value != values[i + 1] || value != values[i + width] ||
        value != values[i + width + 1]) {
      continue;
    }
    solid.insert(last = value);
  }
}

/// None if no file could be read as labels, and nothing says that they are.
std::optional<Labels> find_labels(const std::vector<fs::path>& files,
                                  const std::vector<std::string>& names,
                                  std::optional<int64_t> ignore) {
  std::set<int64_t> values;
  std::set<int64_t> solid;
  survey(files, 1, [&](const fs::path& file) {
    const tk::Tensor read = read_values(file, true);
    values.merge(label_values(read, file));
    add_solid_values(read, solid);
    return true;
  });
  if (values.empty() && names.size() < 2 && !ignore) return std::nullopt;
  if (values.empty()) label_values(read_values(files.at(0), true), files[0]);  // For its error.
  const std::string place = files.at(0).parent_path().string();
  if (std::ssize(values) > kIndexLike && solid.size() * 2 < values.size()) {
    throw tk::BadInput(place, ": most of the ", values.size(),
                       " values in these masks lie only on edges, as after smoothing; save them "
                       "with one value a class, ",
                       kThresholdRemedy);
  }
  if (!values.contains(0) && *values.rbegin() >= kColorBit) {
    throw tk::BadInput(files[0].string(),
                       ": no mask has black, the background's colour; list the colours in "
                       "labelmap.txt, ",
                       kThresholdRemedy);
  }
  if (!ignore && values.contains(kIgnored) && *values.upper_bound(0) < kIndexLike)
    ignore = kIgnored;
  if (!ignore && values.contains(UINT16_MAX) && *values.upper_bound(0) < kIndexLike)
    ignore = UINT16_MAX;
  return Labels::of_values(values, names, ignore, place);
}

/// What is said of the classes: their names, and the whole of it if their values are settled too.
struct Said {
  std::vector<std::string> names;
  std::optional<Labels> labels;

  Said(const MaskHints& hints, const fs::path& root) {
    const std::optional<Labels> listed = Labels::listed_in(root);
    names = listed ? listed->names() : hints.classes;
    if (hints.remembered && hints.remembered->names() == names) labels = hints.remembered;
    if (listed && listed->classes.front().value) labels = listed;
    if (labels && hints.ignore) labels->ignore = hints.ignore;
  }
};

}  // namespace

MaskHints::MaskHints(const tk::Setup& setup)
    : threshold(mask_threshold(setup.options)),
      ignore(ignore_option(setup.options)),
      classes(setup.description["classes"].list<std::string>()),
      remembered(Labels::remembered(setup.description)),
      segment_names(segment_names_option(setup.options)) {}

Labels volume_labels(const MaskHints& hints, const fs::path& root,
                     const std::vector<fs::path>& files) {
  const Said said(hints, root);
  if (said.labels) return *said.labels;
  LabelSurvey found(hints.segment_names);
  const auto add = [&](const fs::path& file) {
    found.add(file);
    return true;
  };
  survey(files, 1, add);
  if (found.empty()) add(files.at(0));  // For its error.
  return found.labels(said.names, hints.ignore, root);
}

MaskCoding MaskCoding::choose(const MaskHints& hints, const fs::path& root,
                              const std::vector<fs::path>& files) {
  if (hints.threshold || files.empty()) return {.threshold = hints.threshold};
  auto [names, given] = Said(hints, root);
  if (!hints.remembered && !hints.ignore && names.size() < 2 && are_binary(files)) return {};
  if (!given) return {find_labels(files, names, hints.ignore)};
  const bool has_white_class =
      given->colors.contains(kIgnored) ||
      std::ranges::count(given->classes, std::optional<int64_t>(kIgnored), &LabelClass::value) != 0;
  if (!given->ignore && !has_white_class) given->ignore = kIgnored;
  return {given};
}

tk::Tensor MaskCoding::read(const fs::path& file, Labels::Unknown unknown) const {
  if (!labels) return read_binary_mask(file, threshold);
  const bool by_index = labels->colors.empty() && !labels->has_color_values();
  return labels->to_mask(read_values(file, by_index), file, unknown);
}

}  // namespace common
