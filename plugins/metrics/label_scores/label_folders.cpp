#include "label_folders.hpp"

#include "common/masks/masks.hpp"
#include "common/masks/segments.hpp"
#include "common/volumes/grid.hpp"

namespace label_scores {

namespace fs = common::fs;

constexpr auto kLenient = common::Labels::Unknown::kBackground;

LabelFolders::LabelFolders(const fs::path& truth, const fs::path& predictions,
                           const common::MaskHints& hints) {
  const fs::path folder = common::child_folder(truth, "mask")
                              .value_or(common::child_folder(truth, "label").value_or(truth));
  are_volumes_ = std::ranges::any_of(
      common::label_folders(folder, predictions),
      [](const fs::path& path) { return !common::volumes_by_stem(path).empty(); });
  pairs_ = common::pair_with_predictions(folder, predictions, [&](const fs::path& path) {
    return are_volumes_ ? common::volumes_by_stem(path) : common::images_by_stem(path);
  });
  if (pairs_.empty())
    throw tk::BadInput(folder.string(), ": --truth needs a folder of label volumes or images");
  std::vector<fs::path> files;
  files.reserve(pairs_.size());
  for (const common::ScoredPair& pair : pairs_) files.push_back(pair.truth);
  const fs::path root = fs::absolute(folder / "..").lexically_normal();
  coding_ = are_volumes_ ? common::MaskCoding{volume_labels(hints, root, files)}
                         : common::MaskCoding::choose(hints, root, files);
  if (!coding_.labels) return;
  if (!coding_.labels->has_color_values()) {
    if (hints.classes.empty() && !common::Labels::listed_in(root))
      add_predicted_classes(*coding_.labels);
    return;
  }
  // Predictions for masks of colours are written as class ids.
  const std::vector<common::LabelClass>& all = coding_.labels->classes;
  for (int64_t i = 0; i < std::ssize(all); ++i) by_id_[i + 1] = all[i].value.value_or(0);
}

void LabelFolders::add_predicted_classes(common::Labels& labels) const {
  constexpr int64_t kMostClasses = common::kIgnored - 1;
  common::MaskCoding as_they_are{common::Labels()};
  for (int64_t value = 1; value <= kMostClasses; ++value)
    as_they_are.labels->classes.push_back({"", value});
  std::set<int64_t> values;
  for (const auto& [truth, file] : pairs_) {
    tk::throw_if_cancelled();
    values.merge(common::label_values(
        are_volumes_ ? common::read_image(file) : as_they_are.read(file, kLenient), file));
  }
  for (const common::LabelClass& known : labels.classes) values.erase(known.value.value_or(0));
  for (const int64_t value : values) {
    if (value > 0 && value != labels.ignore && std::ssize(labels.classes) < kMostClasses)
      labels.classes.push_back({tk::concat("class_", value), value});
  }
}

std::vector<std::string> LabelFolders::classes() const {
  return coding_.labels ? coding_.labels->names() : std::vector<std::string>{"foreground"};
}

void LabelFolders::read(size_t index, tk::Record& truth, tk::Record& prediction) const {
  const auto& [truth_file, prediction_file] = pairs_.at(index);
  truth.read(truth_file);
  prediction.read(prediction_file);
  const tk::Tensor predicted = common::on_grid_of(truth, prediction);
  if (are_volumes_ && coding_.labels) {
    truth.set("mask", mask_by_names(*coding_.labels, truth, truth["image"]));
    prediction.set("mask", mask_by_names(*coding_.labels, prediction, predicted, kLenient));
    return;
  }
  common::MaskCoding written = coding_;
  if (written.labels) written.labels->colors.insert(by_id_.begin(), by_id_.end());
  truth.set("mask", coding_.read(truth_file));
  prediction.set("mask", written.read(prediction_file, kLenient));
}

}  // namespace label_scores
