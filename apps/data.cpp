#include "common/command.hpp"
#include "common/help.hpp"
#include "common/settings.hpp"
#include "host/jobs/detector_run.hpp"
#include "host/jobs/inspect.hpp"
#include "host/jobs/plan.hpp"
#include "host/pack/pack.hpp"
#include "host/storage/staging.hpp"

namespace toolkit::app {
namespace {

constexpr int64_t kDefaultPreviews = 8;

Flags data_flags() {
  return Flags{
             {"plugin", "NAME",
              "read the data as this plugin does; check and preview also apply its transforms"},
             {"quick", "", "for check: only what training checks before it starts"},
             {"out", "DIR", "where the shards go, or the images (default: preview)"},
             {"shard-size", "MIB", "for pack: the most that a shard holds (default: 256)"},
             {"skip-bad", "", "for pack: leave out faulty samples and objects instead of stopping",
              "data.skip_bad", "true"},
             {"split", "NAME", "for preview: the split to draw from"},
             {"count", "N", "for preview: how many samples (default: 8)"},
             {"seed", "N", "for preview: which samples, and how they are augmented", "seed"},
             {"budget", "30m", "for plan: the time that training may take"},
             like_flag(),
             {"device", "NAME", "for plan: where training is to run", "device"},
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
                                 classes.size(), printable(join(classes), Lines::kOne),
                                 format_rows("Splits", splits));
  for (const Json& problem : report["problems"]) {
    text += printable(fmt::format("{}: {}: {}", to_display(problem["severity"]),
                                  to_display(problem["place"]), to_display(problem["message"])),
                      Lines::kOne) +
            "\n";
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
  const std::string out = arguments.has("out") ? public_form(arguments.value("out")) : "preview";
  const Destination folder(invocation.session, out);
  const int64_t count = arguments.has("count") ? arguments.number("count", 1) : kDefaultPreviews;
  const int64_t drawn =
      preview_dataset(invocation.session, recipe,
                      {folder.local(), arguments.value("split"), count, folder.address()});
  folder.deliver();
  invocation.console.print(arguments.has("json")
                               ? to_text({{"out", out}, {"samples", drawn}}) + "\n"
                               : fmt::format("Drew {} samples under {}\n", drawn, out));
}

void pack(const Invocation& invocation, const Arguments& arguments, const Recipe& recipe) {
  constexpr int64_t kMostMebibytes = 1 << 20;
  if (!arguments.has("out")) throw InputError("name a folder for the shards with --out DIR");
  PackRequest request{.out = public_form(arguments.value("out")), .verify = true};
  if (arguments.has("shard-size"))
    request.shard_bytes = std::min(arguments.number("shard-size", 1), kMostMebibytes) << 20;
  const Json result = pack_dataset(invocation.session, recipe, request);
  Strings splits;
  for (const auto& [name, counts] : result["splits"].items())
    splits.push_back(fmt::format("{} {}", to_display(counts["samples"]), name));
  invocation.console.print(
      arguments.has("json")
          ? to_text(result) + "\n"
          : fmt::format("{} {}: {} samples in {} shard{}, {:.1f} MB\n", request.out,
                        result["written"] == true ? "is packed" : "was up to date", join(splits),
                        to_display(result["shards"]), result["shards"] == 1 ? "" : "s",
                        result["bytes"].get<double>() / 1e6));
}

Json plan_as_json(const TrainingPlan& plan, const Recipe& recipe) {
  Json shown{{"plugin", recipe.at("plugin")},
             {"batch_size", recipe.at("train.batch_size")},
             {"input_size", recipe.at("input_size")}};
  shown.update(plan.summary);
  shown.update({{"reasons", plan.reasons}, {"recipe", recipe.to_store()}});
  return shown;
}

void plan(const Invocation& invocation, const Arguments& arguments, const Json& user) {
  if (const std::string path = to_display(user["data"]["path"]);
      !is_remote(path) && !is_present(path))
    throw InputError("{}: no such file or folder", path);
  const std::optional<double> budget = budget_of(arguments);
  const TrainingPlan made =
      is_to_be_planned(user, config_file(invocation.session, arguments).contains("plugin"))
          ? plan_training(invocation.session, user, budget)
          : TrainingPlan{user};
  Session& session = invocation.session;
  const Recipe recipe =
      with_budget_shared(recipe_of(session, made), user, budget, session.registry());
  const TrainingPlan detector =
      recipe.get<bool>("detector.train") ? plan_detector(session, recipe) : TrainingPlan{};
  const bool has_detector = detector.keys.contains("plugin");
  if (arguments.has("json")) {
    Json shown = plan_as_json(made, recipe);
    if (has_detector) shown["detector"] = plan_as_json(detector, recipe_of(session, detector));
    invocation.console.print(to_text(shown) + "\n");
  } else if (made.lines.empty()) {
    invocation.console.print(fmt::format("Nothing is planned, so {} trains with its own recipe.\n",
                                         recipe.text("plugin")));
  } else {
    invocation.console.print(join(made.lines, "\n") + "\n");
    if (has_detector)
      invocation.console.print("\nFor its detector:\n" + join(detector.lines, "\n") + "\n");
  }
}

void run(const Invocation& invocation) {
  const Arguments arguments = invocation.parse();
  arguments.allow_positional(2);
  const Strings& words = arguments.positional();
  const std::map<std::string, decltype(&check)> actions{
      {"check", check}, {"preview", preview}, {"pack", pack}};
  if (words.empty() || (!actions.contains(words[0]) && words[0] != "plan")) {
    throw InputError(
        "say what to do: toolkit-data check PATH, preview PATH, plan PATH, or pack PATH --out DIR");
  }
  std::vector<Setting> path;
  if (words.size() == 2) path.push_back({"data.path", words[1], public_form(words[1])});
  Json user = user_recipe(invocation.session, arguments, invocation.flags, {}, path);
  if (arguments.has("plugin")) user["plugin"] = arguments.value("plugin");
  const bool has_plugin = member(user, "plugin").is_string();
  if (!has_plugin && !user.contains("data") && !user.contains("dataset")) {
    throw InputError("name the dataset: toolkit-data {} PATH", words[0]);
  }
  if (words[0] == "plan") {
    if (member(member(user, "data"), "path").is_null())
      throw InputError("name the dataset: toolkit-data plan PATH");
    return plan(invocation, arguments, user);
  }
  const Registry& registry = invocation.session.registry();
  const Recipe recipe =
      has_plugin ? Recipe::for_plugin(user["plugin"], user, registry) : Recipe(user, registry);
  try {
    actions.at(words[0])(invocation, arguments, recipe);
  } catch (...) {
    const std::string data = recipe.text("data.path");
    rethrow_naming("reading " + (data.empty() ? "the data" : data),
                   "use fewer --workers, or smaller samples");
  }
}

}  // namespace

Command this_command() {
  return {
      "Usage: toolkit-data check PATH [FLAG...]      read every sample, and list the problems\n"
      "       toolkit-data preview PATH [FLAG...]    draw samples with their labels\n"
      "       toolkit-data plan PATH [FLAG...]       show what training would choose, and why\n"
      "       toolkit-data pack PATH --out DIR       pack the dataset into tar shards",
      data_flags(), run};
}

}  // namespace toolkit::app
