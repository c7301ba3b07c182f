// What the values in label files mean.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/files/files.hpp"
#include "toolkit/sdk/plugin.hpp"

namespace common {

/// In a mask, a pixel that counts for no loss and no score.
inline constexpr uint8_t kIgnored = 255;

/// A colour as a label value. A grey is its level, so that it equals an index.
inline constexpr int32_t kColorBit = 1 << 24;
inline int32_t color_value(int red, int green, int blue) {
  return red == green && green == blue ? red : kColorBit | red << 16 | green << 8 | blue;
}

struct LabelClass {
  std::string name;
  std::optional<int64_t> value;  ///< None for a class that these files never hold.
};

struct Labels {
  std::vector<LabelClass> classes;  ///< Classes 1 and up of a mask.
  std::optional<int64_t> ignore{};
  std::map<int64_t, int64_t> colors{};  ///< From a colour to the value that it stands for.
  /// By class, if the classes are nnU-Net's regions: the values that each covers. A class's own
  /// value is then only what is written for it.
  std::map<std::string, std::vector<int64_t>> regions{};

  /// From the classes.txt or labelmap.txt in the folder, if there is one, or from a list that is
  /// named instead. A list of names alone gives classes without values.
  static std::optional<Labels> listed_in(const fs::path& folder);
  /// Those that a trained network's description remembers, if it does.
  static std::optional<Labels> remembered(const tk::Node& description);
  /// A class for each value that was found, but 0 and `ignore`. `names` may be empty, or else must
  /// be as many as those values, or as the largest. `place` is for errors.
  static Labels of_values(std::set<int64_t> values, const std::vector<std::string>& names,
                          std::optional<int64_t> ignore, const std::string& place);

  std::vector<std::string> names() const;
  /// The ids of the regions that cover a value, starting with the one that is written as it.
  std::vector<uint8_t> regions_of(int64_t value) const;
  /// Whether any class's value is a colour.
  bool has_color_values() const;
  /// Makes the classes those of that list. A new one has no value.
  void reorder(const std::vector<std::string>& names);

  /// Takes the order of the description's classes, if those include all of these, and then
  /// describes the classes.
  void finalize(const tk::Setup& setup);

  enum class Unknown : uint8_t { kRefuse, kBackground };
  /// Label values, of any type, as uint8 classes, in several layers for regions. `file` is for
  /// errors.
  tk::Tensor to_mask(const tk::Tensor& values, const std::string& file,
                     Unknown unknown = Unknown::kRefuse) const;
};

/// The values in a tensor of labels. Throws if they are not whole numbers, or are too many.
std::set<int64_t> label_values(const tk::Tensor& values, const std::string& file);

/// A component's option "ignore".
inline std::optional<int64_t> ignore_option(const tk::Node& options) {
  return options["ignore"] ? std::optional(options["ignore"].as<int64_t>()) : std::nullopt;
}

}  // namespace common
