#include "label_folders.hpp"

#include "common/grid.hpp"
#include "common/segments.hpp"

namespace label_scores {

namespace fs = common::fs;

LabelFolders::LabelFolders(const fs::path& truth, const fs::path& predictions,
                           const common::MaskHints& hints) {
  const fs::path folder = common::child_folder(truth, "mask")
                              .value_or(common::child_folder(truth, "label").value_or(truth));
  are_volumes_ = !common::volumes_by_stem(folder).empty();
  const auto list = [&](const fs::path& path) {
    return are_volumes_ ? common::volumes_by_stem(path) : common::images_by_stem(path);
  };
  const common::ByStem found = list(predictions);
  std::vector<fs::path> files;
  for (const auto& [stem, file] : list(folder)) {
    const auto predicted = found.find(found.contains(stem) ? stem : stem + "_0000");
    if (predicted == found.end())
      throw tk::BadInput(predictions.string(), ": it has no prediction for ", file.string());
    pairs_.emplace_back(file, predicted->second);
    files.push_back(file);
  }
  if (files.empty())
    throw tk::BadInput(folder.string(), ": --truth needs a folder of label volumes or pictures");
  if (found.size() > files.size()) {
    tk::log(TK_WARNING, tk::concat(found.size() - files.size(),
                                   " predictions have no truth, and are not scored"));
  }
  const fs::path root = fs::absolute(folder / "..").lexically_normal();
  coding_ = are_volumes_ ? common::MaskCoding{volume_labels(hints, root, files)}
                         : common::MaskCoding::choose(hints, root, files);
  if (!coding_.labels) return;
  // Predictions for masks of colours are written as class ids.
  const std::vector<common::LabelClass>& all = coding_.labels->classes;
  const auto is_color = [](const common::LabelClass& entry) {
    return entry.value >= common::kColorBit;
  };
  if (std::ranges::none_of(all, is_color)) return;
  for (int64_t i = 0; i < std::ssize(all); ++i) by_id_[i + 1] = all[i].value.value_or(0);
}

std::vector<std::string> LabelFolders::classes() const {
  return coding_.labels ? coding_.labels->names() : std::vector<std::string>{"foreground"};
}

void LabelFolders::read(size_t index, tk::Record& truth, tk::Record& prediction) const {
  constexpr auto kLenient = common::Labels::Unknown::kBackground;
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
