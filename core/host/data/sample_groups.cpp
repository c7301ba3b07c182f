#include "host/data/sample_groups.hpp"

#include <span>

#include "host/data/file_ties.hpp"
#include "host/data/name_ties.hpp"

namespace toolkit {
namespace {

/// The survey warns of identical images that end up on both sides.
constexpr std::string_view kIdenticalFiles = "identical files";

/// The user's groups need not cover a split that the run does not read.
Strings groups_where_given(const Strings& names, const Grouping& grouping) try {
  return assign_groups(names, grouping);
} catch (const InputError&) {
  return names;
}

Strings chained(Strings first, const Strings& second, const Strings& third) {
  first.insert(first.end(), second.begin(), second.end());
  first.insert(first.end(), third.begin(), third.end());
  return first;
}

}  // namespace

SampleGroups::SampleGroups(const Dataset& dataset, const Recipe& recipe, const Subset& train,
                           const Subset& val, const Subset& test, Reporter& reporter)
    : reporter_(reporter), train_size_(train.size()), val_size_(val.size()) {
  const Grouping grouping{recipe.text("data.group_pattern"), recipe.text("data.group_csv")};
  is_given_ = !grouping.pattern.empty() || !grouping.csv.empty();
  labels_ = chained(assign_groups(train.names, grouping), assign_groups(val.names, grouping),
                    groups_where_given(test.names, grouping));
  if (!recipe.get<bool>("data.find_groups")) return;

  ties_ = ties_by_name(chained(train.names, val.names, test.names));
  if (is_given_)
    std::erase_if(ties_, [](const Tie& tie) { return tie.certainty == Certainty::kGuessed; });
  FileTies files = find_file_ties(dataset, recipe, {train, val, test});
  ties_.push_back({"of one of the dataset's groups", Certainty::kCertain, std::move(files.groups)});
  ties_.push_back({"of one patient, by their tags", Certainty::kLikely, std::move(files.tags)});
  ties_.push_back({std::string(kIdenticalFiles), Certainty::kGuessed, std::move(files.copies)});
  std::ranges::stable_sort(ties_, {}, &Tie::certainty);

  // Such a key may be a placeholder, as anonymisers leave, and gives no way to divide the samples.
  const bool warns = !is_given_ && recipe.text("data.val_split") != "none";
  std::erase_if(ties_, [&](const Tie& tie) {
    if (tie.certainty == Certainty::kCertain || !ties_all_training_samples(tie)) return false;
    const auto val_keys = std::span(tie.keys).subspan(train_size_, val_size_);
    if (warns && tie.meaning != kIdenticalFiles &&
        (val_keys.empty() || std::ranges::count(val_keys, tie.keys[0]) > 0)) {
      reporter.warn("all samples of '{}' seem to be {}; if so, validation scores will be too high",
                    train.split, tie.meaning);
    }
    return true;
  });
}

bool SampleGroups::ties_all_training_samples(const Tie& tie) const {
  return !tie.keys[0].empty() &&
         std::ranges::count(std::span(tie.keys).first(train_size_), tie.keys[0]) == train_size_;
}

SideGroups SampleGroups::joined(const std::vector<Tie>& ties) const {
  const Strings groups = join_groups(labels_, ties);
  const auto val = groups.begin() + train_size_;
  const auto test = val + val_size_;
  return {{groups.begin(), val}, {val, test}, {test, groups.end()}};
}

SideGroups SampleGroups::without_copies() const {
  std::vector<Tie> ties = ties_;
  std::erase_if(ties, [](const Tie& tie) { return tie.meaning == kIdenticalFiles; });
  return joined(ties);
}

void SampleGroups::loosen_to(int64_t count) {
  int64_t groups = count_groups(all().train);
  while (groups < count && !ties_.empty() &&
         (is_given_ || ties_.back().certainty == Certainty::kGuessed)) {
    const std::string meaning = ties_.back().meaning;
    ties_.pop_back();
    const int64_t before = std::exchange(groups, count_groups(all().train));
    if (groups == before) continue;
    reporter_.warn(
        "there are too few groups to keep together the samples that are {}, so validation scores "
        "will be too high",
        meaning);
  }
}

}  // namespace toolkit
