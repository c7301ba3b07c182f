#include "folds.hpp"

#include <set>

namespace decathlon {
namespace {

using common::VolumeCase;
using Json = nlohmann::json;

constexpr std::array kSides{"train", "val"};

}  // namespace

Folds::Folds(Json entries, common::fs::path file, const common::VolumeSplits& splits)
    : entries_(std::move(entries)), file_(std::move(file)) {
  for (const auto& [split, cases] : splits) {
    if (split == "test") continue;
    for (const VolumeCase& found : cases) by_stem_.emplace(found.stem, found);
  }
}

std::vector<VolumeCase> Folds::cases_of(size_t entry, const char* side) const try {
  std::vector<VolumeCase> cases;
  for (const Json& name : entries_.at(entry).at(side)) {
    const auto found = by_stem_.find(name.is_number() ? name.dump() : name.get<std::string>());
    if (found != by_stem_.end()) {
      cases.push_back(found->second);
    } else {
      tk::report_problem(TK_ERROR, file_,
                         "it names the case " + name.dump() + ", which is missing");
    }
  }
  common::sort_cases(cases);
  return cases;
} catch (const Json::exception&) {
  throw tk::BadInput(file_.string(), ": each fold must have the lists of names 'train' and 'val'");
}

void Folds::apply(size_t entry, common::VolumeSplits& splits) const {
  if (!entries_.is_array() || entry >= entries_.size()) {
    throw tk::BadInput(file_.string(), ": it has no fold ", entry, "; it must be a list, and has ",
                       entries_.size(), " entries, counted from 0");
  }
  for (const char* side : kSides) splits[side] = cases_of(entry, side);
  tk::log(TK_INFO, tk::concat("Taking train and val from ", file_.string(), ", which has ",
                              entries_.size(), entries_.size() == 1 ? " fold" : " folds"));
}

void Folds::describe(const tk::NodeWriter& description, common::VolumeSplits& splits) const {
  std::set<std::string> used;
  for (const char* side : kSides) {
    for (const VolumeCase& found : splits[side]) used.insert(found.stem);
  }
  for (size_t entry = 0; entries_.size() > 1 && entry < entries_.size(); ++entry) {
    const tk::NodeWriter fold = description["folds"].append();
    for (const char* side : kSides) {
      std::vector<std::string> names;
      for (const VolumeCase& found : cases_of(entry, side)) {
        names.push_back(found.name);
        if (used.insert(found.stem).second) splits["other_folds"].push_back(found);
      }
      fold.set(side, names);
    }
  }
  const auto unused = std::ranges::find_if(
      by_stem_, [&](const auto& found) { return !used.contains(found.first); });
  if (unused == by_stem_.end()) return;
  tk::report_problem(TK_WARNING, file_,
                     tk::concat(by_stem_.size() - used.size(), " cases, such as ", unused->first,
                                ", are in none of its folds, and are not used"));
}

}  // namespace decathlon
