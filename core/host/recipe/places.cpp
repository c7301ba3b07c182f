#include "host/recipe/places.hpp"

#include <functional>
#include <map>

#include <xxhash.h>

#include "host/base/address.hpp"
#include "host/base/error.hpp"
#include "host/base/hidden_path.hpp"
#include "host/base/yaml.hpp"
#include "host/recipe/recipe.hpp"

namespace toolkit {
namespace {

using TextChange = std::function<std::string(const std::string& key, const std::string& text)>;

/// The items of a list share its key.
Json with_each_text(Json tree, const TextChange& change, const std::string& key = "") {
  if (tree.is_string()) return change(key, tree);
  if (!tree.is_structured()) return tree;
  for (const auto& [name, value] : tree.items()) {
    const std::string below =
        tree.is_array() ? key : fmt::format("{}{}{}", key, key.empty() ? "" : ".", name);
    value = with_each_text(std::move(value), change, below);
  }
  return tree;
}

/// A plugin's option may take a file without saying so, and a class may be called "/m/01g317". So
/// apart from the host's own paths, it is one if its first folder exists.
bool is_machine_path(const std::string& key, const std::string& text) {
  if (!text.starts_with('/') || text.size() == 1) return false;
  const Option* option = find_option(host_options(), key);
  if (option != nullptr && option->type == "path") return true;
  return is_present(text.substr(0, text.find('/', 1)));
}

std::string place_digest(const std::string& key, const std::string& place) {
  const std::string both = key + "\n" + place;
  const XXH128_hash_t hash = XXH3_128bits(both.data(), both.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

fs::path place_note(const std::string& digest) {
  return user_data_folder().empty() ? fs::path() : user_data_folder() / "places" / digest;
}

/// "" if the user's list lacks it.
std::string remembered_place(const std::string& digest) {
  const fs::path note = place_note(digest);
  return is_plain_file(note) ? read_bytes(note) : "";
}

bool was_given(const std::string& key, const std::string& place) {
  return remembered_place(place_digest(key, place)) == place;
}

std::string data_text(const Json& tree, const char* key) {
  const Json& value = member(member(tree, "data"), key);
  return value.is_null() ? "" : public_form(to_display(value));
}

}  // namespace

void remember_place(const std::string& key, const std::string& place) try {
  const fs::path note = place_note(place_digest(key, place));
  if (note.empty() || was_given(key, place)) return;
  fs::create_directories(note.parent_path());
  write_atomically(note, place);
} catch (const std::exception&) {
  return;  // A home that is full or read-only must not stop a run.
}

void remember_places(const Json& tree) {
  with_each_text(tree, [](const std::string& key, const std::string& text) {
    if ((has_trait(key, Trait::kAddress) && is_remote(text)) || is_machine_path(key, text))
      remember_place(key, public_form(text));
    return text;
  });
}

void require_given(const std::string& key, const std::string& place, const std::string& origin,
                   const std::string& flag) {
  // The hub is a fixed server, which only ever sends weights.
  if (!is_remote(place) || ((key == "backbone" || key == "weights") && place.starts_with("hf:")))
    return;
  const std::string address = public_form(place);
  if (was_given(key, address)) return;
  throw InputError(
      "{}: it names the address {}, which you have not given before; if it is yours, add {} {}",
      origin, address, flag, shell_word(address));
}

Json hide_paths(Json tree) {
  return with_each_text(std::move(tree), [](const std::string& key, const std::string& text) {
    if (!is_machine_path(key, text)) return text;
    return HiddenPath{short_name(text), place_digest(key, text)}.text();
  });
}

Json reveal_paths(Json tree, const fs::path& config) {
  std::map<std::string, std::string> in_config;
  try {
    with_each_text(config.empty() ? Json() : parse_yaml(read_text(config), config),
                   [&](const std::string& key, const std::string& text) {
                     return in_config[place_digest(key, text)] = text;
                   });
  } catch (const InputError&) {
    in_config.clear();  // A checkpoint does not depend on the file beside it.
  }
  return with_each_text(std::move(tree), [&](const std::string& key, const std::string& text) {
    const std::optional<HiddenPath> hidden = HiddenPath::parse(text);
    if (!hidden) return text;
    const std::string& digest = hidden->digest;
    const std::string path =
        in_config.contains(digest) ? in_config[digest] : remembered_place(digest);
    return path.starts_with('/') && place_digest(key, path) == digest ? path : text;
  });
}

std::string short_name(const std::string& place) {
  if (place.empty() || is_remote(place)) return place;
  const fs::path path = fs::absolute(place).lexically_normal();
  return (path.has_filename() ? path : path.parent_path()).filename();
}

Json without_foreign_caches(Json file, const Json& user, RecipeSource source) {
  const bool is_stored = source == RecipeSource::kStored;
  const std::string own_data = data_text(file, "path");
  const std::string data =
      member(user, "data").contains("path") ? data_text(user, "path") : own_data;
  if (const std::string shards = data_text(file, "shards"); !shards.empty()) {
    // Shards without a source are only read.
    const bool may_choose = !is_stored && (data.empty() || !is_remote(shards));
    if ((data != own_data && !is_same_file(data, own_data)) ||
        !(may_choose || was_given("data.shards", shards)))
      file["data"]["shards"] = nullptr;
  }
  if (const std::string boxes = data_text(file, "boxes"); is_stored && !boxes.empty()) {
    // A file that is missing would be written.
    if (!is_present(boxes) && !was_given("data.boxes", boxes)) file["data"]["boxes"] = nullptr;
  }
  return file;
}

void require_own_data(const Json& stored, const Json& user, const std::string& origin) {
  if (member(user, "data").contains("path")) return;
  const std::string data = data_text(stored, "path");
  if (const std::optional<HiddenPath> hidden = HiddenPath::parse(data)) {
    throw InputError("{}: it was trained on '{}', but does not say where that is; add --data PATH",
                     origin, hidden->name);
  }
  require_given("data.path", data, origin, "--data");
}

}  // namespace toolkit
