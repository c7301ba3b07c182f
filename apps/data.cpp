#include "common/command.hpp"
#include "common/help.hpp"
#include "common/settings.hpp"
#include "host/data/inspect.hpp"

namespace toolkit::app {
namespace {

constexpr int64_t kDefaultPreviews = 8;

Flags data_flags() {
  return Flags{{"plugin", "NAME",
                "also apply this plugin's training transforms, and ask if it suits the data"},
               {"quick", "", "for check: only what training checks before it starts"},
               {"out", "DIR", "for preview: where the pictures go (default: preview)"},
               {"split", "NAME", "for preview: the split to draw from"},
               {"count", "N", "for preview: how many samples (default: 8)"},
               {"seed", "N", "for preview: which samples, and how they are augmented", "seed"},
               {"dataset", "NAME", "the data's format, if it is not to be detected", "dataset.use"},
               {"workers", "N", "threads that load data", "workers"},
               {"json", "", "print the result as JSON"}} +
         recipe_flags();
}

std::string format_report(const Json& report) {
  Strings classes;
  for (const Json& name : report["classes"]) classes.push_back(to_display(name));
  Rows splits;
  for (const auto& [name, counts] : report["splits"].items()) {
    Strings parts;
    for (const auto& [what, count] : counts.items())
      parts.push_back(to_display(count) + " " + what);
    splits.emplace_back(name, join(parts));
  }
  std::string text = fmt::format("Format: {}\nClasses ({}): {}\n{}\n", to_display(report["format"]),
                                 classes.size(), join(classes), format_rows("Splits", splits));
  for (const Json& problem : report["problems"]) {
    text += fmt::format("{}: {}: {}\n", to_display(problem["severity"]),
                        to_display(problem["place"]), to_display(problem["message"]));
  }
  return report["problems"].empty() ? text + "No problems were found.\n" : text;
}

void check(const Invocation& invocation, const Arguments& arguments, const Recipe& recipe) {
  const Json report = check_dataset(
      invocation.session, recipe, arguments.has("quick") ? CheckDepth::kQuick : CheckDepth::kFull);
  invocation.console.print(arguments.has("json") ? to_text(report) + "\n" : format_report(report));
  const auto errors = std::ranges::count_if(
      report["problems"], [](const Json& problem) { return problem["severity"] == "error"; });
  if (errors > 0) {
    throw InputError(
        "{}: {} of its problems would stop training; fix them, or train with --skip-bad",
        recipe.text("data.path"), errors);
  }
}

void preview(const Invocation& invocation, const Arguments& arguments, const Recipe& recipe) {
  const std::string out = arguments.has("out") ? arguments.value("out") : "preview";
  const int64_t count = arguments.has("count") ? arguments.number("count", 1) : kDefaultPreviews;
  const int64_t drawn =
      preview_dataset(invocation.session, recipe, {out, arguments.value("split"), count});
  invocation.console.print(arguments.has("json")
                               ? to_text({{"out", out}, {"samples", drawn}}) + "\n"
                               : fmt::format("Drew {} samples under {}\n", drawn, out));
}

void run(const Invocation& invocation) {
  const Arguments arguments = invocation.parse();
  arguments.allow_positional(2);
  const Strings& words = arguments.positional();
  if (words.empty() || (words[0] != "check" && words[0] != "preview")) {
    throw InputError("say what to do: toolkit-data check PATH, or toolkit-data preview PATH");
  }
  Json user = user_recipe(invocation.session, arguments, invocation.flags);
  if (words.size() == 2) user["data"]["path"] = words[1];
  if (arguments.has("plugin")) user["plugin"] = arguments.value("plugin");
  const bool has_plugin = member(user, "plugin").is_string();
  if (!has_plugin && !user.contains("data") && !user.contains("dataset")) {
    throw InputError("name the dataset: toolkit-data {} PATH", words[0]);
  }
  const Registry& registry = invocation.session.registry();
  const Recipe recipe =
      has_plugin ? Recipe::for_plugin(user["plugin"], user, registry) : Recipe(user, registry);
  (words[0] == "check" ? check : preview)(invocation, arguments, recipe);
}

}  // namespace
}  // namespace toolkit::app

int main(int argc, char** argv) {
  using namespace toolkit::app;
  return run_command(
      {"Usage: toolkit-data check PATH [FLAG...]      read every sample, and list the problems\n"
       "       toolkit-data preview PATH [FLAG...]    draw samples with their labels",
       data_flags(), run},
      argc, argv);
}
