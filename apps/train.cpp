#include "host/jobs/train.hpp"

#include <unistd.h>

#include "common/command.hpp"
#include "common/help.hpp"
#include "common/ranks.hpp"
#include "common/settings.hpp"
#include "host/base/yaml.hpp"
#include "host/infer/detector_choice.hpp"
#include "host/jobs/cross_validation.hpp"
#include "host/jobs/detector_run.hpp"
#include "host/jobs/plan.hpp"
#include "host/kernels/arithmetic.hpp"
#include "host/manifest/registry.hpp"
#include "host/ops/device.hpp"
#include "host/pack/pack.hpp"
#include "host/report/trace.hpp"
#include "host/run/as_trained.hpp"
#include "host/run/remote_run.hpp"
#include "host/run/resume.hpp"
#include "host/storage/staging.hpp"
#include "host/weights/foreign.hpp"

namespace toolkit::app {
namespace {

Flags train_flags() {
  return Flags{
             {"plugin", "NAME", "the model plugin (default: chosen from the data's labels)"},
             {"data", "PATH", "the dataset; without it, a small run on synthetic data",
              "data.path"},
             budget_flag(),
             like_flag(),
             {"tile", "SIZE", "plan to train on tiles of this many pixels, or with 0 on none",
              "filters.merge_tiles.tile_size"},
             {"no-plan", "", "keep the plugin's own recipe, whatever the data", "plan", "false"},
             {"shards", "DIR", "pack the dataset there, unless it is already, and train from that",
              "data.shards"},
             {"out", "DIR", "the run's folder (default: a new one under runs/)", "out"},
             {"epochs", "N", "passes over the training split", "train.epochs"},
             {"batch-size", "N", "samples in each forward pass", "train.batch_size"},
             {"lr", "X", "the peak learning rate", "optimizer.lr"},
             {"precision", "NAME",
              "fp32, or mixed with bf16 or fp16 (default: as planned, or fp32)"},
             {"seed", "N", "governs all that is random", "seed"},
             {"backbone", "none|FILE|hf:ID", "the backbone's pretrained weights", "backbone"},
             {"weights", "FILE|hf:ID", "pretrained weights for the whole network", "weights"},
             {"resume", "DIR|FILE", "continue a run; needs no other flag"},
             {"max-steps", "N", "stop, with a checkpoint, after step N of the run"},
             {"max-time", "30m", "stop, with a checkpoint, after that long (s, m, h or d)"},
             {"log-every", "N", "show a detailed line every N steps; train.log always has them",
              "log.every"},
             {"eval-every", "N", "epochs between validations", "eval.every"},
             {"no-eval", "", "do not validate", "eval.enabled", "false"},
             {"fold", "K/N", "validate on fold K (from 1) of N", "data.fold"},
             {"folds", "N", "train N folds in turn, score them together, and make their ensemble"},
             detector_flag(),
             {"prof", "", "trace the sixth step to output.prof, list its top operations, and stop"},
             {"print-config", "", "show the resolved recipe, and stop"},
             {"json", "", "print the result as JSON"}} +
         recipe_flags() + dataset_flags() + compute_flags() + scaling_flags();
}

/// From --plugin, or else --config, --cfg or --resume; "" if none names it. A checkpoint that had
/// to be read for this is left in `resume`.
std::string chosen_plugin(const Invocation& invocation, std::optional<ResumePoint>& resume) {
  const Arguments arguments = invocation.peek();
  const Registry& registry = invocation.session.registry();
  refuse_to_resume_foreign(registry, arguments.value("resume"));
  if (arguments.has("plugin")) return registry.plugin(arguments.value("plugin")).manifest.name;
  const Json config = config_file(invocation.session, arguments);
  if (member(config, "plugin").is_string()) return registry.plugin(config["plugin"]).manifest.name;
  if (!arguments.has("resume")) return "";
  resume.emplace(fetch_run(invocation.session, arguments.value("resume")));
  return to_display(member(resume->checkpoint().recipe, "plugin"));
}

/// The keys of mixed precision that --precision stands for.
std::vector<Setting> precision_settings(const Arguments& arguments) {
  if (!arguments.has("precision")) return {};
  const std::string name = arguments.value("precision");
  const std::string origin = "--precision " + name;
  if (name == "fp32") return {{"precision.amp", "false", origin}};
  if (name != "bf16" && name != "fp16") {
    throw InputError("--precision must be fp32, bf16 or fp16 in training, not '{}'{}", name,
                     name == "int8" ? "; toolkit-eval calibrates a trained network for int8" : "");
  }
  if (arguments.value("opt-level") == "O0")
    throw InputError("--opt-level O0 is float32, and cannot go with {}", origin);
  return {{"precision.amp", "true", origin},
          {"precision.type", name == "bf16" ? "bfloat16" : "float16", origin}};
}

void warn_of_emulation(const Invocation& invocation, const Arguments& arguments,
                       const Recipe& recipe) {
  const std::string name = arguments.value("precision");
  if (name.empty() || name == "fp32") return;
  const at::Device device = device_of(recipe);
  const bool is_native = device.is_cpu()
                             ? name == "bf16" && kernels::serves(kernels::Arithmetic::kBFloat16)
                             : name == "fp16" || is_quick_in_bfloat16(device);
  if (!is_native)
    invocation.console.warn("{} may be emulated on this device, and then is slower than fp32",
                            name);
}

Limits parse_limits(const Arguments& arguments) {
  Limits limits;
  if (arguments.has("max-steps")) limits.steps = arguments.number("max-steps", 0);
  limits.seconds = duration_of(arguments, "max-time");
  return limits;
}

/// A file that names its plugin, and the flags of a model's original script, mean that recipe.
bool wants_plan(const Invocation& invocation, const Arguments& arguments,
                const std::vector<Alias>& aliases, const Json& user) {
  if (arguments.has("resume") || member(member(user, "data"), "path").is_null()) return false;
  const auto is_used = [&](const Alias& alias) { return arguments.has(alias.flag); };
  return is_to_be_planned(user, config_file(invocation.session, arguments).contains("plugin") ||
                                    std::ranges::any_of(aliases, is_used));
}

/// The best checkpoint's path, or a profile's table.
std::string describe_result(const Json& result) {
  constexpr size_t kTopOperations = 20;
  if (result.contains("operations"))
    return format_operation_table(result["operations"], kTopOperations);
  return to_display(result[result.contains("best")   ? "best"
                           : result.contains("last") ? "last"
                                                     : "out"]) +
         "\n";
}

/// For the scripts that have a flag for it.
void pack_only(const Invocation& invocation, const Recipe& recipe, bool as_json) {
  if (recipe.text("data.shards").empty())
    throw InputError(
        "to pack the data, give both it and a folder for the shards: --data and --shards");
  const Json result =
      pack_dataset(invocation.session, recipe, {.out = recipe.text("data.shards"), .verify = true});
  invocation.console.print((as_json ? to_text(result) : to_display(result["out"])) + "\n");
}

/// Trains the folds that have not been trained, and goes on with one that was stopped.
Json cross_validate(const Invocation& invocation, const Arguments& arguments, Json user,
                    const std::string& place, bool plans, const Stopwatch& clock) {
  /// Pooling predicts every sample once, and a fold's run validates on its share several times.
  constexpr double kShareOfTraining = 0.95;
  arguments.forbid_with(
      "folds", {"fold", "resume", "prof", "print-config", "max-steps", "max-time", "no-eval"});
  if (is_remote(place)) throw InputError("--folds needs a local folder as --out");
  Session& session = invocation.session;
  const int64_t folds = arguments.number("folds", 2);
  const fs::path out = place.empty() ? RunFolder::unused("folds") : fs::path(place);
  const auto is_begun = [&](int64_t fold) {
    return is_present(fold_folder(out, fold) / run_layout::kLast);
  };
  if (!is_begun(1)) RunFolder::require_free(out);
  const std::optional<double> budget = budget_of(arguments);

  // Later folds take the first one's plan, so that their outputs can be averaged. If an earlier
  // command began that one, they also take its length.
  user["data"]["fold"] = fmt::format("1/{}", folds);
  user["detector"]["train"] = false;
  const bool continues = is_begun(1);
  const auto each = budget ? std::optional(*budget / static_cast<double>(folds)) : std::nullopt;
  const TrainingPlan plan =
      plans && !continues ? plan_training(session, user, each) : TrainingPlan{user};
  Json tree = (continues ? ResumePoint(fold_folder(out, 1)).recipe(user, session)
                         : recipe_of(session, plan))
                  .tree();
  for (int64_t fold = 1; fold <= folds; ++fold) {
    tree["data"]["fold"] = user["data"]["fold"] = fmt::format("{}/{}", fold, folds);
    TrainRequest request{
        .recipe = {tree, session.registry()}, .out = fold_folder(out, fold), .plan = plan.lines};
    if (Launch::from(request.recipe, device_count(request.recipe)).spawns)
      throw InputError("--folds trains in one process; for several, run each fold with --fold K/N");
    session.reporter().info("Fold {} of {}", fold, folds);
    if (is_begun(fold)) {
      request.recipe = request.resume.emplace(request.out).recipe(user, session);
    } else if (budget && !continues) {
      request.budget = std::max(1.0, (*budget * kShareOfTraining - clock.seconds()) /
                                         static_cast<double>(folds - fold + 1));
    }
    train(session, std::move(request));
  }
  return pool_folds(session, out, folds, user);
}

void print_result(const Invocation& invocation, const Arguments& arguments, const Json& result) {
  if (result.is_null()) return;
  invocation.console.print(arguments.has("json") ? to_text(result) + "\n"
                                                 : describe_result(result));
}

void warn_of_unused_precision(const Invocation& invocation, const Arguments& arguments,
                              const Recipe& recipe) {
  if (!recipe.get<bool>("precision.amp") &&
      (arguments.has("amp-type") ||
       (arguments.has("opt-level") && recipe.at("precision.level") != "O0"))) {
    invocation.console.warn(
        "without --amp, training is in float32 whatever --opt-level or --amp-type says");
  }
}

/// Before the first network trains, so that what would stop its detector shows at once. If nothing
/// can plan one, the recipe is changed to do without.
std::optional<TrainingPlan> prepare_detector(Session& session, Recipe& recipe,
                                             const fs::path& folder) {
  if (!folder.empty()) {
    RunFolder::require_free(folder);
    RunFolder::require_free(folder / kOwnDetector);
  }
  TrainingPlan plan = plan_detector(session, recipe);
  if (plan.keys.contains("plugin")) return plan;
  session.reporter().warn("no detector is trained, since no installed plugin plans one");
  recipe = {overlay(recipe.tree(), {{"detector", {{"train", false}}}}), session.registry()};
  return std::nullopt;
}

/// Trains as a rank of the run. The first rank then trains the run's detector, if it has one.
Json train_networks(Session& session, TrainRequest request, const Json& user) {
  const bool trains_detector = request.recipe.get<bool>("detector.train") && !request.profile;
  if (!trains_detector) return train(session, std::move(request));
  DetectorRequest detector{.recipe = request.recipe,
                           .result = {},
                           .user = user,
                           .resumed = request.resume ? request.resume->given() : fs::path(),
                           .limits = request.limits,
                           .budget = request.budget,
                           .clock = request.clock};
  if (!request.resume) detector.plan = prepare_detector(session, request.recipe, request.out);
  if (!request.resume && !detector.plan) return train(session, std::move(request));
  if (request.budget) *request.budget -= request.recipe.get<double>("detector.budget");
  detector.result = train(session, std::move(request));
  return detector.result.is_null() ? Json() : train_detector(session, detector);
}

void run(const Invocation& invocation) {
  const Stopwatch clock;
  // Before it is fetched, since its files are changing while another job trains there.
  if (const Arguments early = invocation.peek();
      !early.has("print-config") && !early.has("prof") &&
      (!early.has("out") || early.value("out") == early.value("resume"))) {
    require_idle_run(invocation.session, early.value("resume"));
  }
  const Registry& registry = invocation.session.registry();
  std::optional<ResumePoint> resume;
  const std::string plugin = chosen_plugin(invocation, resume);
  const std::vector<Alias> aliases =
      plugin.empty() ? std::vector<Alias>() : registry.plugin(plugin).manifest.aliases;
  const Arguments arguments = parse_with_aliases(invocation, aliases);
  arguments.allow_positional(0);
  arguments.forbid_with("budget", {"resume", "max-time"});
  const Limits limits = parse_limits(arguments);
  const std::optional<double> budget = budget_of(arguments);

  Json user = user_recipe(invocation.session, arguments, invocation.flags, aliases,
                          precision_settings(arguments));
  if (!plugin.empty()) user["plugin"] = plugin;
  // Aliases and --config can name the folder too, but it is no part of the recipe.
  const std::string out = member(user, "out").is_null() ? "" : to_display(user["out"]);
  user.erase("out");
  const bool only_pack = to_display(member(user, "only_pack")) == "true";
  user.erase("only_pack");
  if (!resume && arguments.has("resume"))
    resume.emplace(fetch_run(invocation.session, arguments.value("resume")));
  if (member(user, "log").contains("every")) invocation.console.show_details();
  const bool plans = !only_pack && wants_plan(invocation, arguments, aliases, user);
  if (arguments.has("like") && !plans)
    throw InputError("--like is for a new run that is planned for --data");
  if (arguments.has("folds")) {
    print_result(invocation, arguments,
                 cross_validate(invocation, arguments, user, out, plans, clock));
    return;
  }
  const TrainingPlan plan =
      plans ? plan_training(invocation.session, user, budget) : TrainingPlan{user};
  const Recipe recipe =
      resume ? resume->recipe(user, invocation.session)
             : with_budget_shared(recipe_of(invocation.session, plan), user, budget, registry);
  if (arguments.has("print-config")) {
    invocation.console.print(to_yaml(recipe.tree()));
    return;
  }
  if (only_pack) {
    pack_only(invocation, recipe, arguments.has("json"));
    return;
  }
  const Launch launch = Launch::from(recipe, device_count(recipe));
  const fs::path folder = launch.rank == 0
                              ? place_run(invocation.session, out, resume ? resume->given() : "")
                              : fs::path();
  if (launch.spawns) {
    resume.reset();  // Each rank reads its own.
    // Here its progress shows, whichever rank would have come first.
    ready_data(invocation.session, recipe);
    share_fetches_with_children();
    supervise(invocation, launch);
    return;
  }
  if (launch.rank == 0) {
    warn_of_unused_precision(invocation, arguments, recipe);
    warn_of_emulation(invocation, arguments, recipe);
  }
  TrainRequest request{
      .recipe = recipe,
      .out = folder,
      .resume = std::move(resume),
      .limits = limits,
      .plan = plan.lines,
      .budget = budget,
      .clock = clock,
      .profile = arguments.has("prof"),
      .remote = is_remote(out) ? out : "",
      .launch = launch,
      .abandon = [&](const Error& error) { _exit(report_failure(invocation.console, error)); }};
  print_result(invocation, arguments, train_networks(invocation.session, std::move(request), user));
}

std::string plugin_help(const Invocation& invocation) {
  const Registry& registry = invocation.session.registry();
  std::optional<ResumePoint> resume;
  const std::string plugin = chosen_plugin(invocation, resume);
  if (plugin.empty()) {
    return fmt::format("\nAdd --plugin NAME to see its options too. Plugins: {}\n",
                       join(registry.plugins_with_recipes()));
  }
  const Manifest& manifest = registry.plugin(plugin).manifest;
  Json tree = manifest.recipe;
  tree["plugin"] = plugin;
  return describe_recipe({tree, registry}, registry) +
         format_rows("Flags of the original script",
                     flag_rows(alias_flags(manifest.aliases, invocation.flags)));
}

}  // namespace

Command this_command() {
  return {
      "Usage: toolkit-train --data PATH [--budget 30m] [--out DIR] [FLAG...]\n"
      "       toolkit-train --plugin NAME [--data PATH] [--out DIR] [FLAG...]\n"
      "       toolkit-train --resume DIR\n\n"
      "Trains a network, and prints the path of its best checkpoint.",
      train_flags(), run, plugin_help};
}

}  // namespace toolkit::app
