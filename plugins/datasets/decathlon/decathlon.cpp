#include <nlohmann/json.hpp>

#include "common/locate.hpp"
#include "common/pairs.hpp"
#include "common/sources.hpp"
#include "common/volume_dataset.hpp"
#include "toolkit/sdk.hpp"

namespace {

namespace fs = common::fs;
using common::VolumeCase;
using Json = nlohmann::json;
using Cases = std::vector<VolumeCase>;

/// Copying and printing a tree recurse, so one that is too deep would overflow the stack.
constexpr int kMostDepth = 64;

void require_shallow(const Json& tree, const fs::path& file, int depth = 0) {
  if (!tree.is_structured()) return;
  if (depth == kMostDepth)
    throw tk::BadInput(file.string(), ": it is nested more than ", kMostDepth, " levels deep");
  for (const Json& child : tree) require_shallow(child, file, depth + 1);
}

Json read_json(const fs::path& file) {
  const std::string text = common::read_text(file);
  try {
    Json tree = Json::parse(text);
    require_shallow(tree, file);
    return tree;
  } catch (const Json::parse_error& error) {
    throw tk::BadInput(common::place_in(file, text, error.byte), ": it is not valid JSON");
  }
}

std::optional<int64_t> whole_number(const Json& value) {
  if (!value.is_primitive()) return std::nullopt;
  const auto number =
      common::parse_number(value.is_string() ? value.get<std::string>() : value.dump());
  if (!number || *number < 0 || *number > 1e9 || *number != std::trunc(*number))
    return std::nullopt;
  return static_cast<int64_t>(*number);
}

/// The Decathlon maps values to names, and nnU-Net names to values.
common::Labels read_labels(const Json& listed, const std::string& file) {
  if (!listed.is_object()) throw tk::BadInput(file, ": it needs a map 'labels'");
  std::map<int64_t, std::string> names;
  for (const auto& [key, entry] : listed.items()) {
    if (entry.is_array() && entry.size() != 1) {
      throw tk::BadInput(
          file, ": '", key,
          "' is a region of several labels, which is not supported; name each label");
    }
    const Json& single = entry.is_array() ? entry[0] : entry;
    const bool by_value = single.is_string() && whole_number(key);
    const std::optional<int64_t> value = whole_number(by_value ? Json(key) : single);
    if (!value) throw tk::BadInput(file, ": the label '", key, "' needs a whole number from 0");
    const std::string name(common::trim(by_value ? single.get<std::string>() : key));
    if (name.empty()) throw tk::BadInput(file, ": the label ", *value, " needs a name");
    if (!names.emplace(*value, name).second)
      throw tk::BadInput(file, ": two labels have the value ", *value);
  }
  common::Labels labels;
  for (const auto& [value, name] : names) {
    if (name == "ignore") labels.ignore = value;
    if (value != 0 && name != "ignore") labels.classes.push_back({name, value});
  }
  return labels;
}

std::vector<std::string> read_modalities(const Json& root, const std::string& file) {
  std::map<int64_t, std::string> by_number;
  const Json listed = root.value("channel_names", root.value("modality", Json::object()));
  for (const auto& [key, name] : listed.items()) {
    // A lone name has no key.
    const std::optional<int64_t> number = listed.is_string() ? 0 : whole_number(key);
    if (!number || !name.is_string()) {
      throw tk::BadInput(file, ": the channel '", key,
                         R"(' must be a number with a name, as "0": "CT")");
    }
    by_number[*number] = common::trim(name.get<std::string>());
  }
  std::vector<std::string> modalities;
  modalities.reserve(by_number.size());
  for (const auto& [number, name] : by_number) modalities.push_back(name);
  return modalities;
}

std::string channel_suffix(size_t channel) {
  const std::string digits = std::to_string(channel);
  return "_" + std::string(4 - std::min<size_t>(digits.size(), 4), '0') + digits;
}

/// A path from another machine is known by its last folder and its name.
fs::path listed_path(const fs::path& root, const std::string& text) {
  const fs::path given = common::portable_path(std::string(common::trim(text)));
  const fs::path path = (root / given).lexically_normal();
  const fs::path moved = root / given.parent_path().filename() / given.filename();
  std::error_code absent;
  if (fs::exists(path, absent)) return path;
  if (fs::exists(moved, absent)) return moved;
  return common::LooseSearch().in_any_case(moved.parent_path(), moved.filename()).value_or(path);
}

/// The files that a Decathlon's list names.
Cases listed_cases(const fs::path& root, const Json& list) {
  Cases cases;
  for (const Json& entry : list) {
    const auto path = [&](const char* key) {
      return listed_path(root, entry.at(key).get<std::string>());
    };
    const VolumeCase found{path("image").lexically_relative(root),
                           common::volume_stem(path("image")),
                           {path("image")},
                           path("label")};
    const fs::path& absent = fs::exists(found.labels) ? found.images[0] : found.labels;
    if (fs::exists(absent)) {
      cases.push_back(found);
    } else {
      tk::report_problem(TK_ERROR, absent, "dataset.json lists it, but it is missing");
    }
  }
  common::ByStem unlisted = common::volumes_by_stem(root / "imagesTr");
  for (const Json& entry : list)
    unlisted.erase(common::volume_stem(listed_path(root, entry.at("image").get<std::string>())));
  if (!unlisted.empty()) {
    tk::report_problem(TK_WARNING, root / "imagesTr",
                       tk::concat(unlisted.size(), " volumes, such as ", unlisted.begin()->first,
                                  ", are not listed in dataset.json, and are not used"));
  }
  return cases;
}

/// The label file CASE goes with the image CASE, or with CASE_0000 and one more for each channel.
Cases paired_cases(const fs::path& root, const std::string& part, size_t channels) {
  common::ByStem images = common::volumes_by_stem(root / ("images" + part));
  Cases cases;
  for (const auto& [stem, labels] : common::volumes_by_stem(root / ("labels" + part))) {
    const bool numbered = !images.contains(stem);
    VolumeCase entry{"", stem, {}, labels};
    std::string missing;
    for (size_t channel = 0; channel < (numbered ? channels : 1); ++channel) {
      const std::string wanted = numbered ? stem + channel_suffix(channel) : stem;
      const auto image = images.extract(wanted);
      if (image) entry.images.push_back(image.mapped());
      if (!image) missing = wanted;
    }
    if (missing.empty()) {
      entry.name = entry.images[0].lexically_relative(root);
      cases.push_back(entry);
    } else {
      tk::report_problem(TK_ERROR, labels, tk::concat("images", part, " has no ", missing));
    }
  }
  for (const auto& [stem, image] : images)
    tk::report_problem(TK_ERROR, image,
                       tk::concat("labels", part, " has no case that it is a channel of"));
  return cases;
}

/// Divides "train" as an entry of splits_final.json says.
void apply_fold(common::VolumeSplits& splits, const fs::path& file, size_t fold) try {
  const Json folds = read_json(file);
  if (!folds.is_array() || fold >= folds.size()) {
    throw tk::BadInput(file.string(), ": it has no fold ", fold, "; it must be a list, and has ",
                       folds.size(), " entries, counted from 0");
  }
  const Cases all = std::exchange(splits["train"], {});
  std::map<std::string, const VolumeCase*> by_stem;
  for (const VolumeCase& entry : all) by_stem.emplace(entry.stem, &entry);
  for (const char* split : {"train", "val"}) {
    splits[split].clear();
    for (const Json& name : folds[fold].at(split)) {
      const auto found = by_stem.find(name.is_number() ? name.dump() : name.get<std::string>());
      if (found != by_stem.end()) {
        splits[split].push_back(*found->second);
      } else {
        tk::report_problem(TK_ERROR, file,
                           "it names the case " + name.dump() + ", which is missing");
      }
    }
  }
  tk::log(TK_INFO, tk::concat("Taking train and val from fold ", fold, " of ", file.string()));
} catch (const Json::exception&) {
  throw tk::BadInput(file.string(), ": each fold must have the lists of names 'train' and 'val'");
}

fs::path folder_of(const fs::path& path) {
  return (path.filename() == "dataset.json" ? path.parent_path() : path).lexically_normal();
}

class Decathlon : public common::VolumeDataset {
 public:
  static bool recognize(const std::string& path) {
    const fs::path root = folder_of(path);
    return fs::is_regular_file(root / "dataset.json") &&
           (fs::is_directory(root / "imagesTr") || fs::is_directory(root / "imagesTs"));
  }

  explicit Decathlon(const tk::Setup& setup) : VolumeDataset(setup) {
    const fs::path root = folder_of(setup.path);
    try {
      open(setup, root, read_json(root / "dataset.json"));
    } catch (const Json::exception& error) {
      throw tk::BadInput((root / "dataset.json").string(),
                         ": an entry is missing or of the wrong kind (", error.what(), ")");
    }
  }

 private:
  void open(const tk::Setup& setup, const fs::path& root, const Json& json) {
    const std::string file = root / "dataset.json";
    if (const std::string ending = json.value("file_ending", ".nii.gz");
        common::volume_suffix(ending).empty()) {
      throw tk::BadInput(file, ": its files end in ", ending,
                         ", and this format reads volumes; put pictures in images/ and masks/");
    }
    common::Labels labels = read_labels(json.value("labels", Json()), file);
    if (const auto ignore = common::ignore_option(setup.options)) labels.ignore = ignore;
    const std::vector<std::string> modalities = read_modalities(json, file);
    const size_t channels = std::max<size_t>(modalities.size(), 1);

    // nnU-Net v1 lists its images without their channels' numbers, so those files do not exist.
    const bool numbered =
        std::ranges::any_of(common::volumes_by_stem(root / "imagesTr"), [&](const auto& image) {
          const std::string& stem = image.first;
          return stem.ends_with("_0000") &&
                 !fs::exists(root / "labelsTr" / image.second.filename());
        });
    common::VolumeSplits splits;
    splits["train"] = json.contains("training") && !numbered ? listed_cases(root, json["training"])
                                                             : paired_cases(root, "Tr", channels);
    if (!common::volumes_by_stem(root / "labelsTs").empty())
      splits["test"] = paired_cases(root, "Ts", channels);

    const auto fold = setup.options["splits_entry"].as<size_t>();
    const tk::Node given = setup.options["splits"];
    const fs::path folds = given ? fs::path(given.as<std::string>()) : root / "splits_final.json";
    if (given || fold > 0 || fs::exists(folds)) apply_fold(splits, folds, fold);
    common::declare_source(setup, folds);

    for (size_t channel = 0; numbered && channels > 1 && channel < channels; ++channel)
      setup.describe["channel_suffixes"].append().assign(channel_suffix(channel));
    index(setup, splits, labels, modalities);
  }
};

}  // namespace

TK_PLUGIN(tk::dataset<Decathlon>("decathlon"))
