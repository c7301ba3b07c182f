#include <functional>
#include <iomanip>
#include <ranges>

#include <nlohmann/json.hpp>

#include "common/files/locate.hpp"
#include "common/files/pairs.hpp"
#include "common/files/sources.hpp"
#include "common/volumes/case_table.hpp"
#include "common/volumes/volume_dataset.hpp"
#include "folds.hpp"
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
      common::parse_whole_number(value.is_string() ? value.get<std::string>() : value.dump());
  return number >= 0 && number <= 1'000'000'000 ? number : std::nullopt;
}

/// The Decathlon maps values to names, and nnU-Net names to values.
common::Labels read_labels(const Json& listed, const std::string& file) {
  if (!listed.is_object()) throw tk::BadInput(file, ": it needs a map 'labels'");
  std::map<int64_t, std::string> names;
  for (const auto& [key, entry] : listed.items()) {
    const Json& single = entry.is_array() ? entry.at(0) : entry;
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

bool has_regions(const Json& listed) {
  return std::ranges::any_of(
      listed, [](const Json& entry) { return entry.is_array() && entry.size() > 1; });
}

/// Regions count in the order of the file, so that is read again without sorting its keys.
common::Labels read_regions(const std::string& file) {
  const auto root = nlohmann::ordered_json::parse(common::read_text(file));
  const Json order = root.value("regions_class_order", nlohmann::ordered_json::array());
  common::Labels labels;
  for (const auto& [key, entry] : root["labels"].items()) {
    const std::string name(common::trim(key));
    std::vector<int64_t> values;
    for (const Json item : entry) {
      const std::optional<int64_t> value = whole_number(item);
      if (!value) throw tk::BadInput(file, ": the label '", key, "' needs whole numbers from 0");
      values.push_back(*value);
    }
    if (name == "ignore" && values.size() == 1) {
      labels.ignore = values[0];
    } else if (values != std::vector<int64_t>{0}) {
      const size_t k = labels.classes.size();
      labels.classes.push_back({name, k < order.size() ? whole_number(order.at(k)) : std::nullopt});
      labels.regions[name] = values;
    }
  }
  if (order.size() != labels.classes.size() ||
      !std::ranges::all_of(labels.classes, [](const auto& region) { return region.value > 0; })) {
    throw tk::BadInput(file, ": it has ", labels.classes.size(),
                       " regions, so 'regions_class_order' must list the label to write for each");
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
  const auto names = std::views::values(by_number);
  return {names.begin(), names.end()};
}

std::string channel_suffix(size_t channel) {
  return tk::concat('_', std::setfill('0'), std::setw(4), channel);
}

/// A path from another machine is known by its last folder and its name.
fs::path listed_path(const fs::path& root, const std::string& text) {
  const fs::path given = common::portable_path(std::string(common::trim(text)));
  fs::path path = (root / given).lexically_normal();
  fs::path moved = root / given.parent_path().filename() / given.filename();
  std::error_code absent;
  if (fs::exists(path, absent)) return path;
  if (fs::exists(moved, absent)) return moved;
  return common::LooseSearch().in_any_case(moved.parent_path(), moved.filename()).value_or(path);
}

/// Reports the first of its files that is missing.
bool is_present(const VolumeCase& found) {
  std::vector<fs::path> files{found.labels};
  files.insert(files.end(), found.images.begin(), found.images.end());
  const auto absent =
      std::ranges::find_if(files, [](const fs::path& file) { return !fs::exists(file); });
  if (absent != files.end())
    tk::report_problem(TK_ERROR, *absent, "dataset.json lists it, but it is missing");
  return absent == files.end();
}

/// One path, or one for each channel.
std::vector<fs::path> listed_images(const fs::path& root, const Json& paths) {
  std::vector<fs::path> images{
      listed_path(root, (paths.is_array() ? paths.at(0) : paths).get<std::string>())};
  for (size_t i = 1; paths.is_array() && i < paths.size(); ++i)
    images.push_back(listed_path(root, paths[i].get<std::string>()));
  return images;
}

/// The files that a Decathlon's list names, whether they exist or not.
Cases listed_cases(const fs::path& root, const Json& list) {
  Cases cases;
  for (const Json& entry : list) {
    const std::vector<fs::path> images = listed_images(root, entry.at("image"));
    cases.push_back({images[0].lexically_relative(root), common::volume_stem(images[0]), images,
                     listed_path(root, entry.at("label").get<std::string>())});
  }
  return cases;
}

/// Likewise nnU-Net's table. Its files may be anywhere, so a case's name begins with its key.
Cases tabled_cases(const fs::path& root, const Json& table) {
  Cases cases;
  for (const auto& [key, entry] : table.items()) {
    const std::vector<fs::path> images = listed_images(root, entry.at("images"));
    cases.push_back({key + "/" + images[0].filename().string(), key, images,
                     listed_path(root, entry.at("label").get<std::string>())});
  }
  return cases;
}

/// Entries without labels are only something to predict for.
Cases validation_cases(const fs::path& root, const Json& json) {
  Json list = json.value("validation", Json::array());
  if (!list.is_array()) return {};
  std::erase_if(list.get_ref<Json::array_t&>(),
                [](const Json& entry) { return !entry.contains("label"); });
  return listed_cases(root, list);
}

void warn_of_unlisted(const fs::path& root, const common::VolumeSplits& splits) {
  common::ByStem unlisted = common::volumes_by_stem(root / "imagesTr");
  for (const auto& [split, cases] : splits) {
    for (const VolumeCase& found : cases) {
      for (const fs::path& image : found.images) unlisted.erase(common::volume_stem(image));
    }
  }
  if (unlisted.empty()) return;
  tk::report_problem(TK_WARNING, root / "imagesTr",
                     tk::concat(unlisted.size(), " volumes, such as ", unlisted.begin()->first,
                                ", are not listed in dataset.json, and are not used"));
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

/// Whether the images' names end in their channels' numbers, which nnU-Net v1's lists leave out.
bool has_numbered_images(const fs::path& root) {
  return std::ranges::any_of(common::volumes_by_stem(root / "imagesTr"), [&](const auto& image) {
    return image.first.ends_with("_0000") &&
           !fs::exists(root / "labelsTr" / image.second.filename());
  });
}

/// The splits "train" and "val", before any splits_final.json.
common::VolumeSplits training_cases(const fs::path& file, const Json& json, size_t channels,
                                    bool reads_lists) {
  const fs::path root = file.parent_path();
  const bool is_tabled = reads_lists && common::has_case_table(file);
  const bool is_listed = json.contains("training") && !has_numbered_images(root);
  common::VolumeSplits splits;
  Cases& train = splits["train"];
  train = is_tabled   ? tabled_cases(root, json["dataset"])
          : is_listed ? listed_cases(root, json["training"])
                      : paired_cases(root, "Tr", channels);
  for (const VolumeCase& listed : reads_lists ? validation_cases(root, json) : Cases()) {
    // The folders and the table have every case, and know its files better than the list does.
    const auto found = std::ranges::find(train, listed.labels, &VolumeCase::labels);
    const bool moves = found != train.end() && (is_tabled || !is_listed);
    splits["val"].push_back(moves ? *found : listed);
    if (moves) train.erase(found);
  }
  if (is_tabled || is_listed) warn_of_unlisted(root, splits);
  for (auto& [split, cases] : splits) std::erase_if(cases, std::not_fn(is_present));
  return splits;
}

/// Whether some case has a file for each channel, named as nnU-Net's inputs are.
bool has_channel_files(const Cases& cases, size_t channels) {
  return std::ranges::any_of(cases, [&](const VolumeCase& found) {
    const std::string last = common::volume_stem(found.images.back());
    // Where the case is called so too, that is its own number and no channel's.
    return found.images.size() == channels && last.ends_with(channel_suffix(channels - 1)) &&
           (channels > 1 || last != found.stem);
  });
}

/// The dataset.json that `path` is, or has.
fs::path json_file_of(const fs::path& path) {
  const bool is_file =
      common::lowercase(path.filename()) == "dataset.json" && !fs::is_directory(path);
  return (is_file ? path : common::dataset_json_in(path)).lexically_normal();
}

class Decathlon : public common::VolumeDataset {
 public:
  static bool recognize(const std::string& path) {
    const fs::path file = json_file_of(path);
    const fs::path root = file.parent_path();
    return fs::is_regular_file(file) &&
           (fs::is_directory(root / "imagesTr") || fs::is_directory(root / "imagesTs") ||
            common::has_case_table(file));
  }

  explicit Decathlon(const tk::Setup& setup) : VolumeDataset(setup) {
    const fs::path file = json_file_of(setup.path);
    try {
      open(setup, file, read_json(file));
    } catch (const Json::exception& error) {
      throw tk::BadInput(file.string(), ": an entry is missing or of the wrong kind (",
                         error.what(), ")");
    }
  }

 private:
  void open(const tk::Setup& setup, const std::string& file, const Json& json) {
    const fs::path root = fs::path(file).parent_path();
    if (const std::string ending = json.value("file_ending", ".nii.gz");
        common::volume_suffix(ending).empty()) {
      throw tk::BadInput(file, ": its files end in ", ending,
                         ", and this format reads volumes; put images in images/ and masks/");
    }
    const Json listed = json.value("labels", Json());
    common::Labels labels =
        listed.is_object() && has_regions(listed) ? read_regions(file) : read_labels(listed, file);
    if (const auto ignore = common::ignore_option(setup.options)) labels.ignore = ignore;
    const std::vector<std::string> modalities = read_modalities(json, file);
    const size_t channels = std::max<size_t>(modalities.size(), 1);

    const bool reads_lists = setup.options["read_lists"].as<bool>();
    common::VolumeSplits splits = training_cases(file, json, channels, reads_lists);
    if (!common::volumes_by_stem(root / "labelsTs").empty())
      splits["test"] = paired_cases(root, "Ts", channels);
    bool is_numbered = false;
    for (const auto& [split, cases] : splits) {
      is_numbered = is_numbered || has_channel_files(cases, channels);
      for (const VolumeCase& found : cases) {
        for (const fs::path& image : found.images | std::views::drop(1))
          common::declare_source(setup, image);
      }
    }
    for (size_t channel = 0; is_numbered && channel < channels; ++channel)
      setup.describe["channel_suffixes"].append().assign(channel_suffix(channel));

    const auto entry = setup.options["splits_entry"].as<size_t>();
    const tk::Node given = setup.options["splits"];
    const fs::path folds_file =
        given ? fs::path(given.as<std::string>())
              : common::find_file(root, "splits_final.json").value_or(root / "splits_final.json");
    if (given || entry > 0 || fs::exists(folds_file)) {
      const decathlon::Folds folds(read_json(folds_file), folds_file, splits);
      folds.apply(entry, splits);
      if (reads_lists) folds.describe(setup.describe, splits);
    }
    common::declare_source(setup, folds_file);
    index(setup, splits, labels, modalities);
  }
};

}  // namespace

TK_PLUGIN(tk::dataset<Decathlon>("decathlon"))
