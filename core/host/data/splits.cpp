#include "host/data/splits.hpp"

#include <set>

#include "host/data/name_ties.hpp"
#include "host/data/sample_groups.hpp"

namespace toolkit {
namespace {

Strings shared_between(const Strings& first, const Strings& second) {
  const std::set<std::string> known(first.begin(), first.end());
  std::set<std::string> shared;
  for (const std::string& item : second) {
    if (known.contains(item)) shared.insert(item);
  }
  return {shared.begin(), shared.end()};
}

Subset filled_split(const Dataset& dataset, const std::string& split) {
  Subset subset = whole_split(dataset, split);
  if (subset.size() == 0) throw InputError("the split '{}' has no samples", split);
  return subset;
}

/// The files that the run of this split.json validated on.
std::set<std::string> held_out_files(const std::string& path) {
  const Json names = member(parse_json(read_text(path), path), "val");
  if (!names.is_array() || !std::ranges::all_of(names, &Json::is_string))
    throw InputError("{}: data.split_like takes a run's split.json, with a list 'val'", path);
  std::set<std::string> files;
  for (const Json& name : names) files.insert(source_name(name));
  return files;
}

class SplitPlanner {
 public:
  SplitPlanner(const Dataset& dataset, const Recipe& recipe, Reporter& reporter)
      : dataset_(dataset),
        recipe_(recipe),
        reporter_(reporter),
        finds_groups_(recipe.get<bool>("data.find_groups")),
        val_split_(recipe.text("data.val_split")),
        fold_(recipe.text("data.fold")),
        split_like_(recipe.text("data.split_like")),
        pool_(training_split()),
        val_(given_val()),
        sides_(pool_.size(), Side::kTrain) {}

  SplitPlan plan() {
    const bool guards_test =
        finds_groups_ && has_split("test") && pool_.split != "test" && val_.split != "test";
    const Subset test = guards_test ? whole_split(dataset_, "test") : Subset{};
    if (val_split_ == "none" && test.size() == 0) return plan_of_sides(dataset_, pool_, sides_, {});

    SampleGroups groups(dataset_, recipe_, pool_, val_, test, reporter_);
    const Strings leaks = keep_apart(groups, test, &SideGroups::test);
    if (!leaks.empty() && shared_between(pool_.names, test.names).empty()) {
      reporter_.warn("the splits '{}' and 'test' share {}, so test scores will be too high",
                     pool_.split, join_some(leaks));
    }
    if (val_.size() > 0 && !val_serves(groups)) val_ = {};
    if (val_.size() == 0 && val_split_ != "none") divide(groups);
    return plan_of_sides(dataset_, pool_, sides_, val_);
  }

 private:
  bool has_split(const std::string& split) const {
    return dataset_.description()["splits"].contains(split);
  }

  Subset training_split() const {
    const std::string split = recipe_.text("data.train_split");
    if (!has_split(split)) {
      throw InputError(
          "the dataset has no split '{}' to train on; set data.train_split to one of: {}", split,
          join(dataset_.splits()));
    }
    return filled_split(dataset_, split);
  }

  /// Empty if the validation samples are to come from the training split, or there are to be none.
  Subset given_val() const {
    if (!split_like_.empty()) {
      if (val_split_ == "auto" && fold_.empty()) return {};
      throw InputError(
          "data.split_like chooses the validation samples; leave out --fold and data.val_split");
    }
    if (fold_.empty()) {
      if (val_split_ == "auto") return has_split("val") ? whole_split(dataset_, "val") : Subset{};
      return val_split_ == "none" ? Subset{} : filled_split(dataset_, val_split_);
    }
    if (val_split_ != "auto")
      throw InputError("--fold chooses the validation samples; set data.val_split=auto with it");
    if (dataset_.has_taken_fold()) return filled_split(dataset_, "val");
    if (const size_t count = dataset_.folds().size(); count > 0 && pool_.split == "train") {
      throw InputError("--fold {0}: the dataset has {1} folds of its own; give K/{1}", fold_,
                       count);
    }
    return {};
  }

  /// A split such as "trainval" is meant to hold the samples of others.
  bool is_meant_to_hold(const Subset& other) const {
    return pool_.split != "train" && !shared_between(pool_.names, other.names).empty();
  }

  /// Leaves out the training samples that share a group with `other`, if that keeps most of them.
  /// Returns the groups that the two still share.
  Strings keep_apart(const SampleGroups& groups, const Subset& other, Strings SideGroups::* side) {
    if (other.size() == 0) return {};
    if (leave_out(groups.all(), other, side).empty()) return {};
    // Whoever copies most of a split into another means to score on it, and the survey warns them.
    return leave_out(groups.without_copies(), other, side);
  }

  Strings leave_out(const SideGroups& groups, const Subset& other, Strings SideGroups::* side) {
    Strings shared = shared_between(groups.train, groups.*side);
    if (shared.empty() || !finds_groups_ || is_meant_to_hold(other)) return shared;
    std::vector<Side> sides = sides_;
    int64_t count = 0;
    for (int64_t i = 0; i < pool_.size(); ++i) {
      if (!std::ranges::binary_search(shared, groups.train[i])) continue;
      sides[i] = Side::kLeftOut;
      ++count;
    }
    if (2 * std::ranges::count(sides, Side::kLeftOut) >= pool_.size()) return shared;
    sides_ = std::move(sides);
    reporter_.warn(
        "the splits '{0}' and '{1}' share {2}, each with its photo, video or patient; "
        "leaving out {3} of the {4} samples of '{0}'",
        pool_.split, other.split, join_some(shared), count, pool_.size());
    return {};
  }

  bool val_serves(const SampleGroups& groups) {
    const Strings leaks = keep_apart(groups, val_, &SideGroups::val);
    if (leaks.empty()) return true;
    if (val_split_ == "auto" && fold_.empty()) {
      if (std::ssize(shared_between(pool_.names, val_.names)) == val_.size()) {
        reporter_.info("The split 'val' is part of '{}', so it cannot serve for validation.",
                       pool_.split);
        return false;
      }
      if (finds_groups_ && count_groups(remaining(groups)) > 1) {
        reporter_.warn(
            "the splits '{0}' and 'val' share {1}, each with its photo, video or patient; "
            "validating on whole groups of '{0}' instead",
            pool_.split, join_some(leaks));
        return false;
      }
    }
    reporter_.warn("the splits '{}' and '{}' share {}, so validation scores will be too high",
                   pool_.split, val_.split, join_some(leaks));
    return true;
  }

  /// The groups of the training samples that are not left out.
  Strings remaining(const SampleGroups& groups) const {
    const Strings all = groups.all().train;
    Strings kept;
    for (int64_t i = 0; i < pool_.size(); ++i) {
      if (sides_[i] == Side::kTrain) kept.push_back(all[i]);
    }
    return kept;
  }

  /// For each sample that is not left out, whether the other run validated on its group.
  std::vector<bool> held_out_by_other_run(const SampleGroups& groups) const {
    const std::set<std::string> files = held_out_files(split_like_);
    const Strings all = groups.all().train;
    std::set<std::string> chosen;
    for (int64_t i = 0; i < pool_.size(); ++i) {
      if (files.contains(source_name(pool_.names[i]))) chosen.insert(all[i]);
    }
    std::vector<bool> marked;
    for (const std::string& group : remaining(groups)) marked.push_back(chosen.contains(group));
    const auto count = std::count(marked.begin(), marked.end(), true);
    if (count == 0 || count == std::ssize(marked)) {
      throw InputError("{}: it holds out {} of the split '{}'; is it of another dataset?",
                       split_like_, count == 0 ? "nothing" : "all", pool_.split);
    }
    return marked;
  }

  void divide(SampleGroups& groups) {
    groups.loosen_to(fold_.empty() ? 2 : parse_fold(fold_).count);
    const auto seed = recipe_.get<int64_t>("seed");
    const auto by_fraction = finds_groups_ ? hold_out_closely : hold_out;
    const std::vector<bool> marked =
        !split_like_.empty() ? held_out_by_other_run(groups)
        : fold_.empty()
            ? by_fraction(remaining(groups), recipe_.get<double>("data.val_fraction"), seed)
            : take_fold(remaining(groups), fold_, seed);
    size_t next = 0;
    for (Side& side : sides_) {
      if (side == Side::kTrain && marked[next++]) side = Side::kHeldOut;
    }
  }

  const Dataset& dataset_;
  const Recipe& recipe_;
  Reporter& reporter_;
  bool finds_groups_;
  std::string val_split_;
  std::string fold_;
  std::string split_like_;
  Subset pool_;
  Subset val_;
  std::vector<Side> sides_;  ///< Of the samples of `pool_`.
};

}  // namespace

Subset whole_split(const Dataset& dataset, const std::string& split) {
  Subset subset{split};
  const int64_t size = dataset.size(split);
  for (int64_t index = 0; index < size; ++index) {
    subset.indices.push_back(index);
    subset.names.push_back(dataset.name(split, index));
  }
  return subset;
}

std::string SplitPlan::fingerprint() const {
  return checksum_of(join(train.names, "\n") + "\n\n" + join(val.names, "\n"));
}

SplitPlan plan_of_sides(const Dataset& dataset, const Subset& pool, const std::vector<Side>& sides,
                        Subset val) {
  const auto samples_on = [&](Side side) {
    Subset subset{pool.split};
    for (int64_t i = 0; i < pool.size(); ++i) {
      if (sides[i] != side) continue;
      subset.indices.push_back(pool.indices[i]);
      subset.names.push_back(pool.names[i]);
    }
    return subset;
  };
  const bool is_divided = std::ranges::count(sides, Side::kHeldOut) > 0;
  return {.train = samples_on(Side::kTrain),
          .val = is_divided ? samples_on(Side::kHeldOut) : std::move(val),
          .held_out = is_divided || dataset.has_taken_fold(),
          .left_out = samples_on(Side::kLeftOut)};
}

SplitPlan plan_splits(const Dataset& dataset, const Recipe& recipe, Reporter& reporter) {
  return SplitPlanner(dataset, recipe, reporter).plan();
}

std::optional<Record> load_sample(Session& session, const Dataset& dataset, const Subset& subset,
                                  int64_t position, bool skip_bad) {
  try {
    return dataset.get(subset.split, subset.indices[position]);
  } catch (const InputError& error) {
    if (!skip_bad) throw InputError("{}; fix it, or pass --skip-bad", error.what());
    session.add_problem({true, subset.names[position], error.what()});
    return std::nullopt;
  }
}

}  // namespace toolkit
