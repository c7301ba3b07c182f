#include "host/data/stored_plan.hpp"

#include <set>

#include "host/data/digest.hpp"

namespace toolkit {
namespace {

constexpr size_t kImagesCompared = 8;

bool asks_for_same_split(const Recipe& recipe, const Json& stored) {
  const Strings keys{"train_split", "val_split",     "val_fraction",
                     "fold",        "group_pattern", "find_groups"};
  return member(stored, "seed") == recipe.at("seed") &&
         std::ranges::all_of(keys, [&](const std::string& key) {
           return member(member(stored, "data"), key) == recipe.at("data." + key);
         });
}

/// One side's digests, by the sample's position. Rows that are not of that form count for nothing.
std::map<int64_t, SampleDigest> stored_digests(const Json& contents, const char* side) {
  std::map<int64_t, SampleDigest> digests;
  for (const Json& row : member(contents, side)) {
    if (row.is_array() && row.size() == 3 && std::ranges::all_of(row, &Json::is_number_integer))
      digests[row[0].get<int64_t>()] = {row[1].get<uint64_t>(), row[2].get<uint64_t>()};
  }
  return digests;
}

int64_t stored_flaws(const Json& contents) {
  const Json& flaws = member(contents, "flaws");
  return flaws.is_number_integer() ? flaws.get<int32_t>() : 0;
}

}  // namespace

Json plan_to_store(const SplitPlan& plan) {
  const bool is_divided = plan.held_out && plan.val.split == plan.train.split;
  return {{"samples", plan.fingerprint()},
          {"split",
           {{"val_split", is_divided ? "" : plan.val.split},
            {"held_out", is_divided ? plan.val.indices : std::vector<int64_t>()},
            {"left_out", plan.left_out.indices}}},
          {"contents", plan.contents}};
}

std::optional<SplitPlan> stored_plan(const Dataset& dataset, const Recipe& recipe,
                                     const Checkpoint& checkpoint) try {
  const Json& split = member(checkpoint.progress, "split");
  if (split.is_null() || !asks_for_same_split(recipe, checkpoint.recipe)) return std::nullopt;
  const auto held_out = split.at("held_out").get<std::set<int64_t>>();
  const auto left_out = split.at("left_out").get<std::set<int64_t>>();
  const auto val_split = split.at("val_split").get<std::string>();

  const Subset pool = whole_split(dataset, recipe.text("data.train_split"));
  std::vector<Side> sides(pool.size(), Side::kTrain);
  for (int64_t i = 0; i < pool.size(); ++i) {
    if (held_out.contains(i)) sides[i] = Side::kHeldOut;
    if (left_out.contains(i)) sides[i] = Side::kLeftOut;
  }
  SplitPlan plan = plan_of_sides(dataset, pool, sides,
                                 val_split.empty() ? Subset{} : whole_split(dataset, val_split));
  if (plan.train.size() == 0 || member(checkpoint.progress, "samples") != plan.fingerprint())
    return std::nullopt;
  return plan;
} catch (const InputError&) {
  return std::nullopt;  // The dataset lacks one of the splits.
} catch (const Json::exception&) {
  return std::nullopt;
}

void require_same_contents(const SplitPlan& plan, const Checkpoint& checkpoint,
                           const std::string& origin) {
  // Positions mean nothing among other names, for which the trainer refuses the checkpoint.
  if (member(checkpoint.progress, "samples") != plan.fingerprint()) return;
  const Json& before = member(checkpoint.progress, "contents");
  Strings changed;
  for (const auto& [side, subset] : {std::pair{"train", &plan.train}, {"val", &plan.val}}) {
    const std::map<int64_t, SampleDigest> earlier = stored_digests(before, side);
    for (const auto& [position, digest] : stored_digests(plan.contents, side)) {
      const auto found = earlier.find(position);
      if (found != earlier.end() && found->second != digest)
        changed.push_back(subset->names.at(position));
    }
  }
  const int64_t mended = std::max<int64_t>(stored_flaws(before) - stored_flaws(plan.contents), 0);
  if (std::ssize(changed) <= mended) return;
  throw InputError(
      "{}: the dataset's samples have changed since this run began: the images or labels of {}; "
      "restore them, or start a new run with --weights",
      origin, join_some(changed));
}

bool has_same_images(const Dataset& dataset, const SplitPlan& plan, const Checkpoint& checkpoint) {
  size_t compared = 0;
  size_t same = 0;
  for (const auto& [position, digest] :
       stored_digests(member(checkpoint.progress, "contents"), "train")) {
    if (compared == kImagesCompared) break;
    if (position < 0 || position >= plan.train.size()) continue;
    try {
      const Record sample = dataset.get(plan.train.split, plan.train.indices[position]);
      same += digest_of(sample).image == digest.image ? 1 : 0;
      ++compared;
    } catch (const InputError&) {
      continue;  // Scoring does not need the training samples.
    }
  }
  return 2 * same >= compared;
}

}  // namespace toolkit
