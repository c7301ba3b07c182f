#include "host/recipe/training_crop.hpp"

#include <map>

namespace toolkit {
namespace {

/// The stored transforms under the phases that had begun. A stored phase is as the user gave it.
Json transforms_reached(const Json& stored, const Json& progress) {
  const auto number = [](const Json& value) { return parse_int(to_display(value)).value_or(0); };
  const int64_t epochs_begun =
      number(member(progress, "epochs")) + (number(member(progress, "position")) > 0 ? 1 : 0);
  std::map<int64_t, Json> changes;
  for (const Json& phase : member(stored, "phases")) {
    if (const int64_t after = number(member(phase, "after"));
        after < epochs_begun && member(phase, "transforms").is_object())
      changes[after] = phase["transforms"];
  }
  Json transforms = member(stored, "transforms");
  for (const auto& [after, change] : changes) transforms = overlay(transforms, change);
  return transforms;
}

}  // namespace

std::string crop_transform_of(const Json& tree) {
  const Json& named = member(member(tree, "eval"), "crop_transform");
  return to_display(
      named.is_null() ? find_option(host_options(), "eval.crop_transform")->default_value : named);
}

std::string crop_entry(const Json& tree, const std::string& transform) {
  std::string last;
  for (const auto& [name, entry] : member(tree, "transforms").items()) {
    if (entry.is_object() && entry.value("use", Json(name)) == transform) last = name;
  }
  return last;
}

std::vector<int64_t> training_crop(const Recipe& recipe) {
  const std::string name = crop_entry(recipe.tree(), crop_transform_of(recipe.tree()));
  const Json& size = member(member(recipe.at("transforms"), name), "size");
  const bool crops = std::ranges::all_of(size, &Json::is_number_integer) &&
                     std::ranges::any_of(size, [](const Json& side) { return side > 0; });
  return crops ? std::vector<int64_t>(size.begin(), size.end()) : std::vector<int64_t>();
}

Json with_crop_at(Json tree, const Json& stored, const Json& progress,
                  const std::string& transform) {
  const Json reached{{"transforms", transforms_reached(stored, progress)}};
  if (reached["transforms"] == member(stored, "transforms")) return tree;
  const std::string first = crop_entry(tree, transform);
  if (const std::string name = crop_entry(reached, transform); !name.empty()) {
    const Json& size = member(reached["transforms"][name], "size");
    if (first.empty()) tree["transforms"][name] = {{"use", transform}, {"when", "train"}};
    if (!size.is_null()) tree["transforms"][first.empty() ? name : first]["size"] = size;
  } else if (!first.empty()) {
    tree["transforms"][first] = nullptr;
  }
  return tree;
}

std::vector<int64_t> size_multiples(const Json& description) {
  std::vector<int64_t> multiples;
  for (const Json& multiple : member(description, "size_multiple"))
    multiples.push_back(std::max<int64_t>(multiple.get<int64_t>(), 1));
  return multiples.empty() ? std::vector<int64_t>{1} : multiples;
}

bool may_slide_windows(const Recipe& recipe) {
  return !recipe.at("eval.window").empty() || recipe.at("eval.whole_limit") > 0 ||
         !training_crop(recipe).empty();
}

}  // namespace toolkit
