#include "common/volumes/volume_dataset.hpp"

#include <cstring>

#include "common/masks/segments.hpp"
#include "common/volumes/grid.hpp"
#include "common/volumes/volume_statistics.hpp"
#include "toolkit/sdk/ops.hpp"

namespace common {
namespace {

constexpr size_t kMostSurveyedCases = 20;

tk::Tensor read_on_grid(const tk::Record& sample, const fs::path& path) {
  tk::Record file;
  file.read(path);
  return on_grid_of(sample, file);
}

/// A file of one structure, with any one value inside it. Empty if nothing is inside.
tk::Tensor read_structure(const tk::Record& sample, const fs::path& file) {
  const tk::Tensor values = read_on_grid(sample, file);
  std::set<int64_t> inside = label_values(values, file);
  inside.erase(0);
  if (inside.size() > 1) {
    throw tk::BadInput(file.string(), ": a structure must hold 0 and one other value, but it has ",
                       inside.size(), " others");
  }
  if (!inside.empty()) return Labels{{{"", *inside.begin()}}}.to_mask(values, file);
  tk::report_problem(TK_WARNING, file, "the structure is empty, so it counts as not annotated");
  return {};
}

void move_last_to_test(VolumeSplits& splits, int64_t count) {
  std::vector<VolumeCase>& train = splits["train"];
  if (splits.contains("test"))
    throw tk::BadInput("dataset.test_last: the dataset has a test split already; set it to 0");
  if (count >= std::ssize(train)) {
    throw tk::BadInput("dataset.test_last is ", count, ", but there are only ", train.size(),
                       " training cases");
  }
  splits["test"].assign(train.end() - count, train.end());
  train.resize(train.size() - count);
}

}  // namespace

void sort_cases(std::vector<VolumeCase>& cases) {
  std::ranges::sort(cases, [](const VolumeCase& a, const VolumeCase& b) {
    return strverscmp(a.name.c_str(), b.name.c_str()) < 0;
  });
}

VolumeDataset::VolumeDataset(const tk::Setup& setup)
    : segment_names_(segment_names_option(setup.options)) {
  data_path(setup.path);
}

void VolumeDataset::index(const tk::Setup& setup, VolumeSplits splits, Labels labels,
                          const std::vector<std::string>& modalities) {
  splits_ = std::move(splits);
  labels_ = std::move(labels);
  std::erase_if(splits_, [](const auto& split) { return split.second.empty(); });
  if (splits_.empty()) throw tk::BadInput(setup.path, ": no case has both an image and labels");
  for (auto& [split, cases] : splits_) sort_cases(cases);
  if (const auto count = setup.options["test_last"].as<int64_t>(); count > 0)
    move_last_to_test(splits_, count);
  for (const auto& [split, cases] : splits_) {
    setup.describe["splits"][split].set("samples", cases.size());
    for (const VolumeCase& entry : cases)
      setup.describe["splits"][split]["files"].append().assign(entry.images.at(0).string());
  }
  labels_.finalize(setup);
  setup.describe.set("axes", 3);
  survey(setup, modalities);
}

void VolumeDataset::survey(const tk::Setup& setup, const std::vector<std::string>& modalities) {
  const auto train = splits_.find("train");
  const std::vector<VolumeCase>& cases = (train != splits_.end() ? train : splits_.begin())->second;
  const bool known = static_cast<bool>(setup.description["statistics"]["intensity"]);
  const size_t wanted = known ? 1 : std::min(kMostSurveyedCases, cases.size());
  VolumeStatistics statistics(modalities);
  std::string first_error;
  // Spread over the split; a case that cannot be read gives its place to the next.
  for (size_t i = 0; i < cases.size() && statistics.count() < wanted; ++i) {
    if (i < statistics.count() * cases.size() / wanted) continue;
    tk::throw_if_cancelled();
    try {
      tk::Record sample;
      read_case(cases[i], sample);
      channels_ = sample["image"].size(0);
      statistics.add(sample);
    } catch (const tk::Error& error) {
      if (error.status() != TK_BAD_INPUT) throw;
      tk::report_problem(TK_ERROR, cases[i].name, error.what());
      if (first_error.empty()) first_error = error.what();
    }
  }
  if (statistics.count() == 0) throw tk::BadInput(first_error);
  setup.describe.set("channels", channels_);
  if (!known) statistics.describe(setup.describe["statistics"]);
}

void VolumeDataset::get(const std::string& split, int64_t index, tk::Record& sample) const {
  read_case(splits_.at(split).at(index), sample);
  sample.erase("to_scanner");  // Transforms do not keep it true.
}

void VolumeDataset::read_case(const VolumeCase& entry, tk::Record& sample) const {
  sample.read(entry.images.at(0));
  std::vector<tk::Tensor> channels{sample["image"]};
  if (channels[0].rank() != 4) throw tk::BadInput(entry.images[0].string(), ": it is no volume");
  for (size_t i = 1; i < entry.images.size(); ++i)
    channels.push_back(read_on_grid(sample, entry.images[i]));
  sample.set("image", channels.size() > 1 ? cat(channels, 0) : channels[0], TK_ROLE_IMAGE,
             TK_BATCH_STACK);
  if (const int64_t count = sample["image"].size(0); channels_ != 0 && count != channels_) {
    throw tk::BadInput(entry.images[0].string(), ": its channel count is ", count,
                       ", and that of other cases ", channels_);
  }
  sample.set_text("stem", entry.stem);

  if (entry.add_labels) {
    entry.add_labels(labels_, sample);
    return;
  }
  if (entry.labels.empty()) {
    join_structures(entry, sample);
    return;
  }
  tk::Record file;
  file.read(entry.labels);
  const tk::Tensor values = on_grid_of(sample, file);
  sample.set(
      "mask",
      segment_names_ ? mask_by_names(labels_, file, values) : labels_.to_mask(values, entry.labels),
      TK_ROLE_MASK, TK_BATCH_STACK);
  sample.set_text("mask_path", entry.labels);
  std::vector<uint8_t> annotated(labels_.classes.size());
  for (size_t k = 0; k < annotated.size(); ++k) annotated[k] = labels_.classes[k].value ? 1 : 0;
  sample.set("annotated", tk::Tensor::from(annotated), TK_ROLE_PLAIN, TK_BATCH_STACK);
}

void VolumeDataset::join_structures(const VolumeCase& entry, tk::Record& sample) const {
  MaskLayers layers(slice(sample["image"], 0, 0, 1).shape());
  std::vector<uint8_t> annotated(labels_.classes.size());
  for (size_t k = 0; k < annotated.size(); ++k) {
    const auto file = entry.structures.find(labels_.classes[k].name);
    const tk::Tensor structure =
        file == entry.structures.end() ? tk::Tensor() : read_structure(sample, file->second);
    if (!structure) continue;
    annotated[k] = 1;
    layers.add(structure, k);
  }
  sample.set("mask", layers.joined(), TK_ROLE_MASK, TK_BATCH_STACK);
  sample.set("annotated", tk::Tensor::from(annotated), TK_ROLE_PLAIN, TK_BATCH_STACK);
}

}  // namespace common
