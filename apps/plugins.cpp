#include "common/command.hpp"
#include "common/help.hpp"
#include "common/settings.hpp"
#include "host/conformance/conformance.hpp"
#include "host/manifest/registry.hpp"
#include "host/run/trained.hpp"
#include "plugins/reports.hpp"
#include "plugins/scaffold.hpp"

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
      invocation.console.warn("{}", UnusablePlugin(file.path, file.problem).what());
      continue;
    }
    const Manifest& manifest = file.manifest;
    by_kind[manifest.components.empty() ? "recipe" : manifest.components.front().kind].emplace_back(
        manifest.name + " " + manifest.version, manifest.summary);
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
    if (fs::exists(file.weights())) description["weights"] = file.weights();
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
  if (fs::exists(file.weights()))
    text += fmt::format("\nIt carries trained weights: {}\n", file.weights().string());
  if (!manifest.recipe.is_null()) {
    text += fmt::format("\nFor its whole recipe: toolkit-train --plugin {} --help\n", name);
  }
  invocation.console.print(text);
}

Isolation isolation(const Invocation& invocation, const Arguments& arguments) {
  return {invocation.command_line(),
          arguments.has("timeout") ? static_cast<double>(arguments.number("timeout", 1)) : 120};
}

void check(const Invocation& invocation, const Arguments& arguments, const fs::path& file) {
  if (!fs::is_regular_file(file)) {
    throw InputError("{}: no such file; name a plugin's .so file, which toolkit-plugins info shows",
                     file.string());
  }
  const Strings data = arguments.values("data");
  const Json report = check_plugin(
      invocation.session, {.file = file,
                           .data = {data.begin(), data.end()},
                           .user = user_recipe(invocation.session, arguments, invocation.flags),
                           .isolation = isolation(invocation, arguments)});
  if (report.is_null()) return;
  invocation.console.print(arguments.has("json") ? to_text(report) + "\n" : format_checks(report));
  for (const Json& entry : report["checks"]) {
    if (entry["status"] != "failed") continue;
    throw InputError("{}: it fails the check '{}': {}", file.string(), to_display(entry["check"]),
                     to_display(entry["detail"]));
  }
}

void doctor(const Invocation& invocation, const Arguments& arguments) {
  const Json report = diagnose(invocation.session, isolation(invocation, arguments));
  if (report.is_null()) return;
  invocation.console.print(arguments.has("json") ? to_text(report) + "\n"
                                                 : format_diagnosis(report));
  if (const Json& problems = report["problems"]; !problems.empty())
    throw UnusablePlugin(to_display(problems[0]["path"]), to_display(problems[0]["reason"]));
}

void create(const Invocation& invocation, const Arguments& arguments, const std::string& kind,
            const std::string& name) {
  const fs::path folder = arguments.has("out") ? arguments.value("out") : name;
  const Strings files = write_project(kind, name, folder);
  for (const PluginFile& file : invocation.session.registry().plugins()) {
    if (file.manifest.name == name)
      invocation.console.warn("it has the name of {}, and one will hide the other",
                              file.path.string());
  }
  invocation.console.print(
      arguments.has("json")
          ? to_text({{"folder", folder}, {"files", files}}) + "\n"
          : fmt::format(
                "Wrote {} to {}. To build and test it:\n"
                "  cd {} && cmake -B build && cmake --build build && ctest --test-dir build\n",
                join(files), folder.string(), shell_word(folder)));
}

/// Throws for a flag that is another action's.
void allow_flags(const Invocation& invocation, const Arguments& arguments, Strings allowed) {
  allowed.insert(allowed.end(), {"json", "plugin-path"});
  for (const Flag& flag : invocation.flags) {
    if (arguments.has(flag.name) && std::ranges::count(allowed, flag.name) == 0)
      throw InputError("{} does not go with {}", flag.spelling(), arguments.positional().front());
  }
}

void run(const Invocation& invocation) {
  const Arguments arguments = invocation.parse();
  const Strings& words = arguments.positional();
  const auto is = [&](const char* action, size_t operands, const Strings& flags = {}) {
    if (words.size() != operands + 1 || words[0] != action) return false;
    allow_flags(invocation, arguments, flags);
    return true;
  };
  if (is("list", 0)) {
    list(invocation, arguments.has("json"));
  } else if (is("info", 1)) {
    info(invocation, words[1], arguments.has("json"));
  } else if (is("check", 1, {"plugin", "data", "config", "set", "timeout"})) {
    check(invocation, arguments, words[1]);
  } else if (is("new", 2, {"out"})) {
    create(invocation, arguments, words[1], words[2]);
  } else if (is("doctor", 0, {"timeout"})) {
    doctor(invocation, arguments);
  } else {
    throw InputError(
        "say what to do: toolkit-plugins list, info NAME, check FILE, new KIND NAME or doctor");
  }
}

}  // namespace

Command this_command() {
  return {
      "Usage: toolkit-plugins list [FLAG...]\n"
      "       toolkit-plugins info NAME [FLAG...]\n"
      "       toolkit-plugins check FILE [FLAG...]\n"
      "       toolkit-plugins new KIND NAME [FLAG...]\n"
      "       toolkit-plugins doctor [FLAG...]\n\n"
      "Lists, describes, tests and starts plugins. 'list' shows those on the search path, and "
      "'info'\n"
      "the components and options of one. 'check' runs the conformance suite on a library. 'new'\n"
      "writes a project for a model, loss, dataset, transform, codec, filter, metric, reader,\n"
      "writer, importer or planner. 'doctor' shows the build, the devices, the search path, and\n"
      "what does not load.",
      {{"json", "", "print the result as JSON"},
       {"out", "DIR", "new: the project's folder (default: NAME)"},
       {"plugin", "NAME", "check: the plugin in whose recipe to try it (default: any that suits)",
        "plugin"},
       {"data", "PATH", "check: what to try it on; may be repeated"},
       {"config", "FILE", "check: a YAML file of recipe keys"},
       {"set", "KEY=VALUE", "check: set one recipe key; may be repeated"},
       {"timeout", "SECONDS", "check and doctor: how long one step may take (default: 120)"}},
      run};
}

}  // namespace toolkit::app
