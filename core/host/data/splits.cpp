#include "host/data/splits.hpp"

#include <set>

#include <xxhash.h>

#include "host/data/groups.hpp"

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

SplitPlan divide(const Subset& pool, const std::vector<bool>& for_validation) {
  SplitPlan plan{.train = {pool.split}, .val = {pool.split}, .held_out = true};
  for (int64_t i = 0; i < pool.size(); ++i) {
    Subset& side = for_validation[i] ? plan.val : plan.train;
    side.indices.push_back(pool.indices[i]);
    side.names.push_back(pool.names[i]);
  }
  return plan;
}

void warn_of_leaks(const SplitPlan& plan, const Grouping& grouping, Reporter& reporter) {
  const Strings shared = shared_between(assign_groups(plan.train.names, grouping),
                                        assign_groups(plan.val.names, grouping));
  if (shared.empty()) return;
  reporter.warn("the splits '{}' and '{}' share {}, so validation scores will be too high",
                plan.train.split, plan.val.split, join_some(shared));
}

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
  const std::string names = join(train.names, "\n") + "\n\n" + join(val.names, "\n");
  return fmt::format("{:016x}", XXH3_64bits(names.data(), names.size()));
}

SplitPlan plan_splits(const Dataset& dataset, const Recipe& recipe, Reporter& reporter) {
  const Strings splits = dataset.splits();
  const std::string train_split = recipe.text("data.train_split");
  if (std::ranges::count(splits, train_split) == 0) {
    throw InputError(
        "the dataset has no split '{}' to train on; set data.train_split to one of: {}",
        train_split, join(splits));
  }
  SplitPlan plan{.train = whole_split(dataset, train_split), .val = {}};
  if (plan.train.size() == 0) throw InputError("the split '{}' has no samples", train_split);

  const Grouping grouping{recipe.text("data.group_pattern"), recipe.text("data.group_csv")};
  const auto seed = recipe.get<int64_t>("seed");
  const std::string val_split = recipe.text("data.val_split");
  if (const std::string fold = recipe.text("data.fold"); !fold.empty()) {
    if (val_split != "auto") {
      throw InputError("--fold chooses the validation samples; set data.val_split=auto with it");
    }
    return divide(plan.train, take_fold(assign_groups(plan.train.names, grouping), fold, seed));
  }
  if (val_split == "none") return plan;
  if (val_split != "auto") {
    plan.val = whole_split(dataset, val_split);
    if (plan.val.size() == 0) throw InputError("the split '{}' has no samples", val_split);
    warn_of_leaks(plan, grouping, reporter);
    return plan;
  }
  if (std::ranges::count(splits, "val") != 0 && dataset.size("val") > 0) {
    plan.val = whole_split(dataset, "val");
    if (std::ssize(shared_between(plan.train.names, plan.val.names)) < plan.val.size()) {
      warn_of_leaks(plan, grouping, reporter);
      return plan;
    }
    reporter.info("The split 'val' is part of '{}', so it cannot serve for validation.",
                  train_split);
  }
  return divide(plan.train, hold_out(assign_groups(plan.train.names, grouping),
                                     recipe.get<double>("data.val_fraction"), seed));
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
