#include "label_folders.hpp"

namespace label_scores {
namespace {

constexpr auto kLenient = common::Labels::Unknown::kBackground;

std::set<int64_t> values_in_predicted_pictures(const LabelPairs& pairs) {
  common::MaskCoding as_they_are{common::Labels()};
  for (int64_t value = 1; value < common::kIgnored; ++value)
    as_they_are.labels->classes.push_back({"", value});
  std::set<int64_t> values;
  for (const auto& [truth, file] : pairs.files) {
    tk::throw_if_cancelled();
    values.merge(common::label_values(as_they_are.read(file, kLenient), file));
  }
  return values;
}

}  // namespace

LabelFolders::LabelFolders(const fs::path& truth, const fs::path& predictions,
                           const common::MaskHints& hints)
    : pairs_(truth, predictions) {
  if (pairs_.are_volumes) {
    volume_classes_ = shared_classes(pairs_, hints);
  } else {
    choose_picture_coding(hints);
  }
}

void LabelFolders::choose_picture_coding(const common::MaskHints& hints) {
  std::vector<fs::path> files;
  files.reserve(size());
  for (const common::ScoredPair& pair : pairs_.files) files.push_back(pair.truth);
  coding_ = common::MaskCoding::choose(hints, pairs_.root, files);
  if (!coding_.labels) return;
  if (!coding_.labels->has_color_values()) {
    if (hints.classes.empty() && !common::Labels::listed_in(pairs_.root))
      add_predicted_values(values_in_predicted_pictures(pairs_), *coding_.labels);
    return;
  }
  // Predictions for masks of colours are written as class ids.
  const std::vector<common::LabelClass>& all = coding_.labels->classes;
  for (int64_t i = 0; i < std::ssize(all); ++i) by_id_[i + 1] = all[i].value.value_or(0);
}

std::vector<std::string> LabelFolders::classes() const {
  if (pairs_.are_volumes) return volume_classes_.truth.names();
  return coding_.labels ? coding_.labels->names() : std::vector<std::string>{"foreground"};
}

void LabelFolders::read(size_t index, tk::Record& truth, tk::Record& prediction) const {
  if (pairs_.are_volumes) {
    grid_.read(pairs_.files.at(index), volume_classes_, truth, prediction);
    return;
  }
  const auto& [truth_file, prediction_file] = pairs_.files.at(index);
  truth.read(truth_file);
  prediction.read(prediction_file);
  common::on_grid_of(truth, prediction);  // It refuses another size.
  common::MaskCoding written = coding_;
  if (written.labels) written.labels->colors.insert(by_id_.begin(), by_id_.end());
  truth.set("mask", coding_.read(truth_file));
  prediction.set("mask", written.read(prediction_file, kLenient));
}

}  // namespace label_scores
