#include "host/network/class_rows.hpp"

#include <set>

namespace toolkit {
namespace {

constexpr int64_t kNewName = -1;

/// A list of names in the description.
struct NameList {
  Json::json_pointer place;
  const char* noun;

  Strings in(const Json& description) const {
    Strings names;
    if (!description.contains(place)) return names;
    for (const Json& name : description[place]) names.push_back(to_display(name));
    return names;
  }
};

/// Along `axis` are `groups` groups, each of `shared` rows and one for each name.
struct NamedRows {
  const Slot* slot;
  int64_t axis;
  int64_t groups;
  int64_t shared;
  bool shared_last = false;

  std::vector<int64_t> shape_for(size_t names) const {
    std::vector<int64_t> shape = slot->shape;
    shape[axis] = groups * (shared + static_cast<int64_t>(names));
    return shape;
  }
};

/// `larger` is the slot's shape for one name more than `names`.
std::optional<NamedRows> named_rows_of(const Slot& slot, const std::vector<int64_t>& larger,
                                       int64_t names) {
  if (larger.size() != slot.shape.size() || larger == slot.shape) return std::nullopt;
  const int64_t axis = std::ranges::mismatch(larger, slot.shape).in1 - larger.begin();
  const int64_t groups = larger[axis] - slot.shape[axis];
  if (groups < 1) return std::nullopt;
  const NamedRows rows{&slot, axis, groups, slot.shape[axis] / groups - names};
  return rows.shared >= 0 && rows.shape_for(names + 1) == larger ? std::optional(rows)
                                                                 : std::nullopt;
}

bool has_shared_rows_last(const Model& model) {
  return member(member(model.description(), "class_rows"), "besides_last") == true;
}

std::vector<NamedRows> find_named_rows(Session& session, const Recipe& recipe, const Model& model,
                                       const NameList& list) {
  Json description = model.description();
  const int64_t names = std::ssize(description[list.place]);
  description[list.place].push_back("one more");
  std::map<std::string, std::vector<int64_t>> larger;
  try {
    const Model probe(session, recipe.at("model"), description);
    for (const Slot& slot : probe.state().slots()) larger[slot.name] = slot.shape;
  } catch (const InputError&) {
    return {};  // The model is for this number of names alone.
  }
  std::vector<NamedRows> found;
  for (const Slot& slot : model.state().slots()) {
    if (const auto rows = named_rows_of(slot, larger[slot.name], names))
      found.emplace_back(*rows).shared_last = has_shared_rows_last(model);
  }
  return found;
}

/// For each of `ours`, its place among `theirs` or kNewName. Each place is given once, since joined
/// skeletons repeat names, and an exact spelling goes before one in another letter case.
std::vector<int64_t> places_by_name(const Strings& ours, const Strings& theirs) {
  std::vector<int64_t> places(ours.size(), kNewName);
  std::set<int64_t> given;
  for (const bool exact : {true, false}) {
    for (size_t i = 0; i < ours.size(); ++i) {
      for (int64_t k = 0; k < std::ssize(theirs) && places[i] == kNewName; ++k) {
        const bool same = exact ? ours[i] == theirs[k] : lowercase(ours[i]) == lowercase(theirs[k]);
        if (same && given.insert(k).second) places[i] = k;
      }
    }
  }
  return places;
}

/// `fresh` is undefined where the new rows are to be zeros.
at::Tensor rearranged_rows(const at::Tensor& theirs, const at::Tensor& fresh, const NamedRows& rows,
                           const std::vector<int64_t>& places) {
  const auto grouped = [&](const at::Tensor& tensor) {
    return tensor.movedim(rows.axis, 0).unflatten(0, {rows.groups, -1});
  };
  at::Tensor result = theirs.new_zeros(rows.slot->shape, rows.slot->dtype);
  if (fresh.defined()) result.copy_(fresh.detach());
  const at::Tensor from = grouped(theirs);
  const at::Tensor to = grouped(result);
  const int64_t start = rows.shared_last ? -rows.shared : 0;
  const int64_t first = rows.shared_last ? 0 : rows.shared;
  to.narrow(1, start, rows.shared).copy_(from.narrow(1, start, rows.shared));
  for (int64_t i = 0; i < std::ssize(places); ++i) {
    if (places[i] != kNewName) to.select(1, first + i).copy_(from.select(1, first + places[i]));
  }
  return result;
}

/// Returns whether the file has the tensor, in the shape for `names` names.
bool rearrange_in_file(Checkpoint& file, size_t names, const NamedRows& rows,
                       const std::vector<int64_t>& places) {
  const std::vector<int64_t> shape = rows.shape_for(names);
  const auto found = file.model.find(rows.slot->name);
  if (found == file.model.end() || found->second.sizes() != shape) return false;
  found->second = rearranged_rows(found->second, rows.slot->value, rows, places);
  for (auto& [name, tensor] : file.training) {
    if (name.ends_with("/" + rows.slot->name) && tensor.sizes() == shape)
      tensor = rearranged_rows(tensor, {}, rows, places);
  }
  return true;
}

/// As the file spells them, where its description knows another spelling.
Strings spelled_as_in(const Checkpoint& file, Strings names, const Strings& theirs) {
  for (std::string& name : names) {
    const Json& other = member(member(file.description, "class_aliases"), lowercase(name));
    if (other.is_string() && std::ranges::count(theirs, name) == 0) name = other;
  }
  return names;
}

/// Bare weights that do not fit the model as they are may be for the task that it assumes of them.
Strings names_in_file(const Checkpoint& file, const Model& model, const NameList& list) {
  if (!file.description.is_null()) return list.in(file.description);
  const Strings assumed = list.in(model.info().description);
  return assumed.size() == list.in(model.description()).size() ? Strings() : assumed;
}

}  // namespace

void match_rows_by_name(Session& session, const Recipe& recipe, const Model& model,
                        const Strings& skipped, Checkpoint& file, const std::string& origin) {
  for (const NameList& list : {NameList{Json::json_pointer("/classes"), "classes"},
                               NameList{Json::json_pointer("/skeleton/names"), "joints"}}) {
    const Strings ours = list.in(model.description());
    const Strings theirs = names_in_file(file, model, list);
    // A lone class is the foreground, whatever it is called.
    if (ours == theirs || ours.empty() || theirs.empty() || ours.size() + theirs.size() == 2)
      continue;
    const std::vector<int64_t> places = places_by_name(spelled_as_in(file, ours, theirs), theirs);
    Strings added;
    for (size_t i = 0; i < ours.size(); ++i) {
      if (places[i] == kNewName) added.push_back(ours[i]);
    }
    const size_t kept = ours.size() - added.size();
    // Loading passes over those shapes, unless the model tells of rows that outlast its classes.
    if (kept == 0 && ours.size() != theirs.size() && !has_shared_rows_last(model)) continue;

    bool changed = false;
    for (const NamedRows& rows : find_named_rows(session, recipe, model, list)) {
      if (std::ranges::count(skipped, rows.slot->name) != 0) continue;
      changed = rearrange_in_file(file, theirs.size(), rows, places) || changed;
    }
    if (!changed) continue;
    session.reporter().info("{} has {} of the {} {}, which keep their weights by name{}", origin,
                            kept, ours.size(), list.noun,
                            added.empty() ? "" : "; these start afresh: " + join_some(added, 10));
  }
}

}  // namespace toolkit
