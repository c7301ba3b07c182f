#include "common/command.hpp"
#include "common/help.hpp"
#include "common/settings.hpp"
#include "host/loader/registry.hpp"

namespace toolkit::app {
namespace {

Json describe(const PluginFile& file) {
  const Manifest& manifest = file.manifest;
  if (!file.problem.empty()) {
    return {{"name", manifest.name}, {"path", file.path.string()}, {"error", file.problem}};
  }
  Json components = Json::array();
  for (const ComponentInfo& component : manifest.components) {
    Json options = Json::object();
    for (const Option& option : component.options) options[option.name] = option.describe();
    components.push_back({{"kind", component.kind},
                          {"name", component.name},
                          {"summary", component.summary},
                          {"options", options}});
  }
  return {{"name", manifest.name},       {"version", manifest.version},
          {"summary", manifest.summary}, {"path", file.path.string()},
          {"abi", manifest.abi},         {"components", components}};
}

void list(const Invocation& invocation, bool as_json) {
  Json all = Json::array();
  std::map<std::string, Rows> by_kind;
  for (const PluginFile& file : invocation.session.registry().plugins()) {
    all.push_back(describe(file));
    if (!file.problem.empty()) {
      invocation.console.warn("{}: this plugin cannot be used: {}", file.path.string(),
                              file.problem);
    } else if (!file.manifest.components.empty()) {
      by_kind[file.manifest.components.front().kind].emplace_back(
          file.manifest.name + " " + file.manifest.version, file.manifest.summary);
    } else {
      by_kind["recipe"].emplace_back(file.manifest.name + " " + file.manifest.version,
                                     file.manifest.summary);
    }
  }
  std::string text;
  for (const auto& [kind, rows] : by_kind) text += format_rows(kind, rows);
  invocation.console.print((as_json ? to_text({{"plugins", all}}) : std::string(trim(text))) +
                           "\n");
}

void info(const Invocation& invocation, const std::string& name, bool as_json) {
  const PluginFile& file = invocation.session.registry().plugin(name);
  const Manifest& manifest = file.manifest;
  const Json parameters = count_parameters(invocation.session, name);
  if (as_json) {
    Json description = describe(file);
    if (!parameters.is_null()) description["parameters"] = parameters;
    invocation.console.print(to_text(description) + "\n");
    return;
  }
  std::string text =
      fmt::format("{} {}: {}\nFile: {}\nPlugin ABI: {}\n", manifest.name, manifest.version,
                  manifest.summary, file.path.string(), manifest.abi);
  if (!parameters.is_null())
    text += fmt::format("Parameters at its defaults: {}\n", format_count(parameters));
  for (const ComponentInfo& component : manifest.components) {
    Rows rows{{"use=" + component.name, component.summary}};
    if (!component.suffixes.empty()) rows.emplace_back("suffixes", join(component.suffixes, " "));
    for (const Option& option : component.options) {
      rows.push_back(option_row(option.name, option, option.default_value));
    }
    text += format_rows(component.kind, rows);
  }
  if (!manifest.recipe.is_null()) {
    text += fmt::format("\nFor its whole recipe: toolkit-train --plugin {} --help\n", name);
  }
  invocation.console.print(text);
}

void run(const Invocation& invocation) {
  const Arguments arguments = invocation.parse();
  const Strings& words = arguments.positional();
  if (words == Strings{"list"}) {
    list(invocation, arguments.has("json"));
  } else if (words.size() == 2 && words[0] == "info") {
    info(invocation, words[1], arguments.has("json"));
  } else {
    throw InputError("say what to do: toolkit-plugins list, or toolkit-plugins info NAME");
  }
}

}  // namespace
}  // namespace toolkit::app

int main(int argc, char** argv) {
  return toolkit::app::run_command(
      {"Usage: toolkit-plugins list [--json]         every plugin on the search path\n"
       "       toolkit-plugins info NAME [--json]    its components and their options",
       {{"json", "", "print the result as JSON"}},
       toolkit::app::run},
      argc, argv);
}
