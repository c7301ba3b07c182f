#include "host/conformance/placement.hpp"

#include "host/manifest/registry.hpp"

namespace toolkit {
namespace {

struct Candidate {
  std::function<std::optional<Subject>()> make;
  bool may_fail = false;   ///< It is only a guess at where the component belongs.
  bool may_refuse = true;  ///< False for a plugin's own recipe, as it is.
};

/// Where the recipe names the component, or "".
std::string key_of(const Recipe& recipe, const ComponentInfo& component) {
  for (const Section& section : component_sections()) {
    if (section.kind != component.kind) continue;
    const Json& entries = recipe.at(section.key);
    if (member(entries, "use") == component.name) return section.key;
    for (const auto& [name, entry] : entries.items()) {
      if (section.many && member(entry, "use") == component.name) return section.key + "." + name;
    }
  }
  return "";
}

/// The change that brings the component into a plugin's recipe. A transform goes first.
Json substitution(const Manifest& host, const ComponentInfo& component) {
  const auto section = std::ranges::find(component_sections(), component.kind, &Section::kind);
  Json entry{{"use", component.name}};
  if (const Json& others = member(host.recipe, section->key);
      component.kind == "transform" && !others.empty() && others.begin().key() != component.name) {
    entry["before"] = others.begin().key();
  }
  return {{section->key, section->many ? Json{{component.name, entry}} : entry}};
}

/// Nothing if the plugin's recipe, with those changes, does not name the component.
std::optional<Subject> in_recipe(Session& session, const ComponentInfo& component,
                                 const std::string& plugin, const Json& changes) {
  const Recipe recipe = Recipe::for_plugin(plugin, changes, session.registry());
  const std::string key = key_of(recipe, component);
  if (key.empty()) return std::nullopt;
  Subject subject = subject_in_recipe(session, component, recipe, key);
  // A recipe may hold an augmentation that does nothing until it is set.
  if (subject.entry.value("when", "") == "train" && plugin != component.plugin)
    subject.entry =
        overlay({{"use", component.name}}, changes.value(pointer_to(key), Json::object()));
  return subject;
}

Strings plugins_to_try(const Registry& registry, const ComponentInfo& component, const Json& user) {
  if (user.contains("plugin")) return {registry.plugin(user["plugin"]).manifest.name};
  if (component.kind == "model" && !registry.plugin(component.plugin).manifest.recipe.is_null())
    return {component.plugin};
  return registry.plugins_with_recipes();
}

/// Recipes that name the component come first, and the given data before a recipe's own.
std::vector<Candidate> in_recipes(Session& session, const ComponentInfo& component,
                                  const ConformanceRequest& request) {
  std::vector<Json> users(request.data.size() + 1, request.user);
  for (size_t i = 0; i < request.data.size(); ++i) users[i]["data"]["path"] = request.data[i];
  const bool guessing = !request.user.contains("plugin");
  std::vector<Candidate> named;
  std::vector<Candidate> substituted;
  for (const std::string& plugin : plugins_to_try(session.registry(), component, request.user)) {
    const Manifest& manifest = session.registry().plugin(plugin).manifest;
    const auto with = [&](const Json& changes) {
      return [=, &session, &component] { return in_recipe(session, component, plugin, changes); };
    };
    const bool own = plugin == component.plugin;
    for (const Json& user : users) {
      named.push_back({.make = with(user),
                       .may_fail = guessing && !own,
                       .may_refuse = !own || manifest.demo.is_null() || !user.empty()});
      substituted.push_back({with(overlay(substitution(manifest, component), user)), guessing});
    }
  }
  named.insert(named.end(), substituted.begin(), substituted.end());
  return named;
}

/// In the recipes that it plans.
std::vector<Candidate> before_recipes(Session& session, const ComponentInfo& component,
                                      const ConformanceRequest& request) {
  std::vector<Json> users(request.data.size() + 1, request.user);
  for (size_t i = 0; i < request.data.size(); ++i) users[i]["data"]["path"] = request.data[i];
  std::vector<Candidate> candidates;
  for (const std::string& plugin : request.user.contains("plugin")
                                       ? Strings{to_display(request.user["plugin"])}
                                       : component.plans) {
    for (const Json& user : users) {
      candidates.push_back({[=, &session, &component] {
        return subject_in_recipe(session, component,
                                 Recipe::for_plugin(plugin, user, session.registry()), "");
      }});
    }
  }
  return candidates;
}

std::vector<Candidate> on_paths(Session& session, const ComponentInfo& component,
                                const ConformanceRequest& request) {
  std::vector<fs::path> paths = request.data;
  if (paths.empty() && component.kind == "dataset") paths.emplace_back();
  Json entry =
      overlay({{"use", component.name}}, request.user.value(component.kind, Json::object()));
  std::vector<Candidate> candidates;
  candidates.reserve(paths.size());
  for (const fs::path& path : paths) {
    candidates.push_back(
        {[=, &session, &component] { return subject_on_path(session, component, entry, path); }});
  }
  return candidates;
}

std::optional<Subject> try_out(const Candidate& candidate, const ComponentInfo& component) {
  std::optional<Subject> subject = candidate.make();
  if (!subject) return subject;
  subject->create(subject->entry)({});
  if (component.kind == "model") subject->scene->pass_through();
  return subject;
}

/// Why the candidates so far did not serve: the first refusal, and the first failure.
struct Setbacks {
  std::string refusal;
  std::string failure;

  /// Returns whether the component is at fault, whatever the other candidates may do.
  bool add(const Error& error, const Candidate& candidate) {
    const bool refused = error.status() == TK_BAD_INPUT;
    if (std::string& first = refused ? refusal : failure; first.empty()) first = error.what();
    return !(refused ? candidate.may_refuse : candidate.may_fail);
  }

  Verdict verdict(const ComponentInfo& component, const ConformanceRequest& request) const {
    if (!failure.empty()) return Verdict::failed(failure);
    const std::string remedy = reads_files(component)
                                   ? "give it something to read with --data PATH"
                                   : "say where it belongs with --plugin NAME, --set and --data";
    // Without data, a refusal says only that there was none.
    if (refusal.empty() || (reads_files(component) && request.data.empty()))
      return Verdict::skipped(remedy);
    return Verdict::skipped(fmt::format("{} ({})", remedy, refusal));
  }
};

}  // namespace

bool reads_files(const ComponentInfo& component) {
  return component.kind == "reader" || component.kind == "dataset" || component.kind == "importer";
}

std::variant<Subject, Verdict> place(Session& session, const ComponentInfo& component,
                                     const ConformanceRequest& request) {
  std::optional<Subject> found;
  Setbacks setbacks;
  const auto candidates = reads_files(component)        ? on_paths
                          : component.kind == "planner" ? before_recipes
                                                        : in_recipes;
  for (const Candidate& candidate : candidates(session, component, request)) {
    session.throw_if_stopped();
    try {
      std::optional<Subject> subject = try_out(candidate, component);
      if (!found) found = std::move(subject);
      if (found && !reads_files(component)) break;
    } catch (const BrokenTable& error) {
      return Verdict::failed(error.what());
    } catch (...) {
      if (const Error error = current_error(); setbacks.add(error, candidate))
        return Verdict::failed(error.what());
    }
  }
  if (found) return *found;
  return setbacks.verdict(component, request);
}

}  // namespace toolkit
