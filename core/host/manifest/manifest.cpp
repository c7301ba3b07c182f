#include "host/manifest/manifest.hpp"

#include <algorithm>

#include <torch/headeronly/version.h>

#include "host/base/error.hpp"
#include "host/base/yaml.hpp"

namespace toolkit {
namespace {

std::string required_text(const Json& map, const std::string& key) {
  const Json& value = member(map, key);
  if (value.is_null() || value.is_structured()) throw InputError("its manifest lacks a '{}'", key);
  return to_display(value);
}

SeriesMark parse_series(const Json& entry) {
  require_known_keys(entry, {"magic", "offset", "except", "unless"}, "a reader's 'series'");
  if (entry.is_null()) return {};
  return {required_text(entry, "magic"), entry.value("offset", uint64_t{0}),
          entry.value("except", Strings()), entry.value("unless", Strings())};
}

FolderLayout parse_folder(const Json& entry) {
  require_known_keys(entry, {"documents", "weights", "members"}, "an importer's 'folder'");
  if (entry.is_null()) return {};
  FolderLayout layout{entry.value("documents", Strings()), entry.value("weights", Strings()),
                      entry.value("members", Strings())};
  if (layout.documents.empty() || layout.weights.empty())
    throw InputError("an importer's 'folder' must name 'documents' and 'weights'");
  return layout;
}

/// Every component is taken to handle the roles of ABI 1.0, so only later ones are listed.
bool handles_object_masks(const Json& entry) {
  const Strings roles = entry.value("roles", Strings());
  for (const std::string& role : roles) {
    if (role != "object_masks")
      throw InputError("its manifest lists the role '{}', and only object_masks is listed", role);
  }
  return !roles.empty();
}

ComponentInfo parse_component(const std::string& plugin, const Json& entry) {
  require_known_keys(entry,
                     {"kind", "name", "summary", "other_names", "options", "suffixes", "overlay",
                      "description", "series", "axes", "frames", "keys", "deterministic",
                      "exact_gradient", "folder", "plans", "like", "roles", "priority"},
                     "a component in its manifest");
  ComponentInfo component{.plugin = plugin,
                          .kind = required_text(entry, "kind"),
                          .name = required_text(entry, "name"),
                          .summary = entry.value("summary", ""),
                          .other_names = entry.value("other_names", Strings()),
                          .options = parse_options(member(entry, "options")),
                          .suffixes = entry.value("suffixes", Strings()),
                          .overlay = entry.value("overlay", ""),
                          .description = entry.value("description", Json::object()),
                          .series = parse_series(member(entry, "series")),
                          .axes = entry.value("axes", 2),
                          .frames = entry.value("frames", false),
                          .keys = entry.value("keys", Strings()),
                          .deterministic = entry.value("deterministic", false),
                          .exact_gradient = entry.value("exact_gradient", true),
                          .folder = parse_folder(member(entry, "folder")),
                          .plans = entry.value("plans", Strings()),
                          .like = entry.value("like", Strings()),
                          .object_masks = handles_object_masks(entry),
                          .priority = entry.value("priority", 0)};
  const Strings kinds{"reader", "dataset", "transform", "codec",    "model",  "loss",
                      "filter", "metric",  "writer",    "importer", "planner"};
  if (std::ranges::count(kinds, component.kind) == 0) {
    throw InputError("its component '{}' is of the unknown kind '{}'; the kinds are {}",
                     component.name, component.kind, join(kinds));
  }
  for (const char* reserved : {"use", "when", "before", "after"}) {
    if (find_option(component.options, reserved) != nullptr) {
      throw InputError("its component '{}' has an option '{}', a name that recipes reserve",
                       component.name, reserved);
    }
  }
  return component;
}

void require_abi(const Json& version) {
  // Unquoted, 1.10 would be the number 1.1.
  const Strings parts = version.is_string() ? split(version.get<std::string>(), '.') : Strings();
  const auto major = parts.size() == 2 ? parse_int(parts[0]) : std::nullopt;
  const auto minor = parts.size() == 2 ? parse_int(parts[1]) : std::nullopt;
  if (!major || !minor) {
    throw InputError(R"(its manifest must give the ABI version in quotes, as abi: "{}.{}")",
                     TK_ABI_MAJOR, TK_ABI_MINOR);
  }
  toolkit::require_abi(*major, *minor);
}

}  // namespace

const std::string* ComponentInfo::suffix_of(const std::string& file) const {
  const std::string lower = lowercase(file);
  for (const std::string& suffix : suffixes) {
    if (lower.ends_with(suffix)) return &suffix;
  }
  return nullptr;
}

std::string libtorch_version() {
  return fmt::format("{}.{}.{}", TORCH_VERSION_MAJOR, TORCH_VERSION_MINOR, TORCH_VERSION_PATCH);
}

void require_abi(int64_t major, int64_t minor) {
  if (major == TK_ABI_MAJOR && minor <= TK_ABI_MINOR) return;
  throw InputError(
      "it needs plugin ABI {}.{}, and this toolkit has {}.{}; {}", major, minor, TK_ABI_MAJOR,
      TK_ABI_MINOR,
      major < TK_ABI_MAJOR ? "rebuild it with the current SDK" : "upgrade the toolkit");
}

Manifest parse_manifest(const std::string& yaml) try {
  const Json tree = parse_yaml(yaml, "its manifest");
  // First, since a newer ABI may have keys that are unknown here.
  require_abi(member(tree, "abi"));
  require_known_keys(
      tree,
      {"name", "version", "summary", "abi", "libtorch", "components", "recipe", "demo", "aliases"},
      "its manifest");
  Manifest manifest{.name = required_text(tree, "name"),
                    .version = required_text(tree, "version"),
                    .summary = tree.value("summary", ""),
                    .abi = tree["abi"],
                    .libtorch = tree.value("libtorch", ""),
                    .components = {},
                    .recipe = member(tree, "recipe"),
                    .demo = member(tree, "demo"),
                    .aliases = parse_aliases(member(tree, "aliases"))};
  if (!manifest.libtorch.empty() && manifest.libtorch != libtorch_version()) {
    throw InputError(
        "it links LibTorch {}, and this toolkit has {}; rebuild it with this one's SDK",
        manifest.libtorch, libtorch_version());
  }
  for (const Json& entry : member(tree, "components")) {
    manifest.components.push_back(parse_component(manifest.name, entry));
  }
  return manifest;
} catch (const Json::exception& error) {
  throw InputError("its manifest has a value of the wrong type: {}", error.what());
}

}  // namespace toolkit
