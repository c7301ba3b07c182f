// What a dataset's description says of single samples: their lists, and the dataset's own folds.
#include <unordered_map>

#include "host/plugin/kinds.hpp"

namespace toolkit {
namespace {

bool is_list_of_texts(const Json& list) {
  return list.is_array() && std::ranges::all_of(list, &Json::is_string);
}

}  // namespace

void Dataset::take_lists() {
  for (const auto& [split, entry] : description_["splits"].items()) {
    for (const char* key : {"groups", "files", "tags", "copies"}) {
      if (!entry.contains(key)) continue;
      if (!is_list_of_texts(entry[key]) || entry["samples"] != entry[key].size())
        throw InputError("{}: splits.{}.{} must have a text for each sample", label(), split, key);
      lists_[split][key] = std::move(entry[key]);
      entry.erase(key);
    }
  }
  if (!description_.contains("folds")) return;
  folds_ = std::move(description_["folds"]);
  description_.erase("folds");
  const auto is_fold = [](const Json& fold) {
    return is_list_of_texts(member(fold, "train")) && is_list_of_texts(member(fold, "val"));
  };
  if (!folds_.is_array() || !std::ranges::all_of(folds_, is_fold))
    throw InputError("{}: each of its folds must have the lists of names train and val", label());
}

Dataset::Place Dataset::place_of(const std::string& split, int64_t index) const {
  const auto taken = fold_.find(split);
  return taken == fold_.end() ? Place{split, index} : taken->second.at(index);
}

std::optional<std::string> Dataset::listed(const std::string& key, const std::string& split,
                                           int64_t index) const {
  const Place place = place_of(split, index);
  const Json& list = member(member(lists_, place.split), key);
  if (list.is_null()) return std::nullopt;
  return list.at(place.index).get<std::string>();
}

void Dataset::take_fold(size_t index) {
  std::unordered_map<std::string, Place> by_name;
  for (const std::string& split : splits()) {
    if (split == "test") continue;
    for (int64_t i = 0; i < size(split); ++i) by_name.try_emplace(name(split, i), Place{split, i});
  }
  for (const char* side : {"train", "val"}) {
    std::vector<Place>& places = fold_[side];
    for (const Json& sample : folds_.at(index).at(side)) {
      // One that is absent was left out as faulty, or is a test sample.
      if (const auto found = by_name.find(sample.get<std::string>()); found != by_name.end())
        places.push_back(found->second);
    }
    description_["splits"][side] = {{"samples", places.size()}};
  }
  description_.erase("class_counts");
}

}  // namespace toolkit
