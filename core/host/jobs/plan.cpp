#include "host/jobs/plan.hpp"

#include "host/base/threads.hpp"
#include "host/data/label_survey.hpp"
#include "host/data/open.hpp"
#include "host/data/roles.hpp"
#include "host/jobs/detector_run.hpp"
#include "host/jobs/progress_only.hpp"
#include "host/manifest/registry.hpp"
#include "host/ops/device.hpp"
#include "host/pack/open_dataset.hpp"
#include "host/recipe/schema.hpp"
#include "host/run/as_trained.hpp"
#include "host/storage/hub.hpp"
#include "host/weights/foreign.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

/// Whether the user has set that key, one below it, or a whole group that holds it.
bool is_set_by(const Json& user, const std::string& key) {
  const Json* node = &user;
  for (const std::string& part : split(key, '.')) {
    if (!node->is_object()) return true;
    if (!node->contains(part)) return false;
    node = &(*node)[part];
  }
  return true;
}

/// The stored recipe of the user's weights; null if they have none, or are not there.
Json recipe_of_weights(Session& session, const Json& user) {
  if (!member(user, "weights").is_string()) return nullptr;
  const fs::path place = run_layout::fetch_weights(session, user["weights"]);
  return is_present(place) ? load_any_weights(session, run_layout::weights_at(place)).recipe
                           : Json();
}

/// Enough of a recipe to read the data with.
Recipe recipe_before_plan(Session& session, const Json& user) {
  const Registry& registry = session.registry();
  if (user.contains("plugin"))
    return Recipe::for_plugin(user["plugin"], with_pretrained_keys(session, user), registry);
  Json keys = user;
  keys.erase("phases");
  for (const Section& section : component_sections()) {
    if (section.key != "dataset") keys.erase(section.key);
  }
  return {keys, registry};
}

/// `remark` follows the name of the data.
[[noreturn]] void ask_for_plugin(const Session& session, const Json& user,
                                 const std::string& remark = "") {
  const Json& path = member(member(user, "data"), "path");
  throw InputError("{}choose a model with --plugin NAME: {}",
                   path.is_null()
                       ? "name the data with --data PATH, or "
                       : fmt::format("no model was planned for {}{}; ", to_display(path), remark),
                   join(session.registry().plugins_with_recipes()));
}

/// Returns the first of the planned weights from the hub that cannot be had, and why; or nothing.
std::optional<std::pair<std::string, std::string>> fetch_planned(Session& session, const Json& keys,
                                                                 const Json& user) {
  for (const std::string key : {"weights", "backbone"}) {
    const std::string source = to_display(member(keys, key));
    if (user.contains(key) || !source.starts_with(kHubPrefix)) continue;
    try {
      if (key == "weights") {
        run_layout::fetch_weights(session, source);
      } else {
        fetch_from_hub(session, session.registry(), source.substr(kHubPrefix.size()),
                       read_safetensors);
      }
    } catch (const InputError& error) {
      const std::string cause = error.what();
      return std::pair(source,
                       key == "weights" ? cause : fmt::format("cannot get {}: {}", source, cause));
    }
  }
  return std::nullopt;
}

/// Throws if none can plan as the program of that name.
std::vector<const ComponentInfo*> planners_like(std::vector<const ComponentInfo*> planners,
                                                const std::string& name) {
  Strings known;
  std::erase_if(planners, [&](const ComponentInfo* planner) {
    known.insert(known.end(), planner->like.begin(), planner->like.end());
    return std::ranges::count(planner->like, name) == 0;
  });
  if (planners.empty()) throw InputError("--like must be one of {}, not '{}'", join(known), name);
  return planners;
}

/// Those that can plan the user's plugin, and as the program that they name, if they name either.
std::vector<const ComponentInfo*> planners_for(const Registry& registry, const Json& user) {
  const bool imitates = member(user, "like").is_string();
  std::vector<const ComponentInfo*> planners = registry.components("planner");
  if (imitates) planners = planners_like(planners, user["like"]);
  if (!user.contains("plugin")) return planners;
  const std::string plugin = to_display(user["plugin"]);
  std::erase_if(planners, [&](const ComponentInfo* planner) {
    return std::ranges::count(planner->plans, plugin) == 0;
  });
  if (imitates && planners.empty())
    throw InputError("--like {} cannot plan {}", to_display(user["like"]), plugin);
  return planners;
}

/// Asks twice if the planner is to choose the plugin, since what the user has set for a component
/// is known only under that plugin's recipe.
Json ask_planner(Session& session, const Planner& planner, Json situation,
                 const std::vector<Record>& samples, const Dataset& dataset) {
  const Json user = situation["given"];
  if (user.contains("plugin")) return planner.plan(situation, samples);
  const Json chosen = member(planner.plan(situation, samples), "plugin");
  if (chosen.is_null()) return {};
  const Json keys = overlay(user, {{"plugin", chosen}});
  Json known = planning_situation(session, with_dataset(session, recipe_before_plan(session, keys)),
                                  dataset, user);
  known.erase("unavailable");
  situation.update(known);
  return planner.plan(situation, samples);
}

/// `ask` gives a planner's plan without the weights that are unavailable.
std::optional<TrainingPlan> plan_with(Session& session, const std::function<Json(const Json&)>& ask,
                                      const Json& user) {
  Json unavailable = Json::array();
  for (Strings causes;;) {
    const Json made = ask(unavailable);
    if (made.empty()) return std::nullopt;
    TrainingPlan plan = under_users_keys(made, user);
    const auto missing = fetch_planned(session, plan.keys, user);
    if (!missing) {
      if (!causes.empty())
        plan.lines.insert(plan.lines.begin(), "Planning for other weights: " + join(causes, "; "));
      return plan;
    }
    if (std::ranges::count(unavailable, Json(missing->first)) != 0)
      throw InputError("{}", missing->second);
    unavailable.push_back(missing->first);
    causes.push_back(missing->second);
  }
}

/// The format that reads the labels which this one passes over, or "".
std::string format_for_unread(const Registry& registry, const Dataset& dataset) {
  const Json& unread = member(dataset.description(), "unread_labels");
  for (const ComponentInfo* format : registry.components("dataset")) {
    if (unread.is_string() && member(format->description, "reads_labels") == unread)
      return format->name;
  }
  return "";
}

/// The same for the format that the data is taken for, opened without the user's options, which
/// may be the other's.
std::string format_for_unread(Session& session, Json user) {
  user.erase("dataset");
  try {
    const auto dataset =
        open_dataset(session, with_dataset(session, recipe_before_plan(session, user)));
    session.take_problems();
    return format_for_unread(session.registry(), *dataset);
  } catch (const InputError&) {
    return "";  // It needs those options.
  }
}

}  // namespace

bool is_to_be_planned(const Json& user, bool has_own_recipe) {
  const Json asked = find_option(host_options(), "plan")->coerce(member(user, "plan"), "plan");
  return asked.is_null() ? !has_own_recipe && !user.contains("version") : asked.get<bool>();
}

TrainingPlan under_users_keys(const Json& plan, const Json& user) {
  Json planned = Json::object();
  std::vector<std::pair<std::string, std::string>> taken;
  const auto take = [&](const std::string& key, const Json& value) {
    if (is_set_by(user, key)) return;
    planned[pointer_to(key)] = value;
    taken.emplace_back(key, value.is_null() ? "off" : to_display(value));
  };
  take("plugin", plan["plugin"]);
  for (const auto& [key, value] : member(plan, "recipe").items()) take(key, value);

  TrainingPlan result{overlay(planned, user)};
  if (member(plan, "summary").is_object()) result.summary = plan["summary"];
  for (const auto& [group, reason] : member(plan, "reasons").items()) {
    Strings values;
    for (const auto& [key, value] : taken) {
      if (is_within(key, {group}))
        values.push_back(key == group ? value : key.substr(group.size() + 1) + " " + value);
    }
    if (values.empty()) continue;
    result.reasons[group] = reason;
    result.lines.push_back(printable(
        fmt::format("Planned {}: {}. {}", group, join(values), to_display(reason)), Lines::kOne));
  }
  return result;
}

Recipe recipe_of(Session& session, const TrainingPlan& plan) {
  if (!member(plan.keys, "plugin").is_string()) ask_for_plugin(session, plan.keys);
  return recipe_before_plan(session, plan.keys);
}

Json planning_situation(Session& session, const Recipe& recipe, const Dataset& dataset,
                        const Json& user) {
  Json description = initial_description(recipe);
  description.update(dataset.description());
  if (!recipe.at("model").is_null())
    description = Model(session, recipe.at("model"), description).description();
  return {{"plugin", recipe.at("plugin")},
          {"recipe", recipe.tree()},
          {"given", user},
          {"description", description},
          {"machine",
           {{"device", device_of(recipe).is_cpu() ? "cpu" : "gpu"},
            {"threads", recipe.at("threads") == 0 ? Json(available_cores()) : recipe.at("threads")},
            {"bfloat16", is_quick_in_bfloat16(device_of(recipe))},
            {"memory", total_bytes(device_of(recipe))}}},
          {"can_train_detector", can_train_detector(session, recipe)},
          {"unavailable", Json::array()}};
}

TrainingPlan plan_training(Session& parent, const Json& given, std::optional<double> budget) {
  ProgressOnly reporter(parent.reporter());
  Session session(parent, reporter);
  Json user = given;
  const Json trained = recipe_of_weights(session, user);
  if (!user.contains("plugin") && trained.contains("plugin")) user["plugin"] = trained["plugin"];

  const bool imitates = member(user, "like").is_string();
  if (user.contains("plugin"))
    user["plugin"] = session.registry().plugin(to_display(user["plugin"])).manifest.name;
  const std::vector<const ComponentInfo*> planners = planners_for(session.registry(), user);
  if (user.contains("plugin")) {
    // Training says so, and a recipe can be shown without its data.
    const std::string path = to_display(member(member(user, "data"), "path"));
    if (planners.empty() || !(is_remote(path) || is_present(path))) return {user};
  }

  const bool may_choose_format =
      !user.contains("plugin") && !member(user, "dataset").contains("use");
  const auto plan_as = [&](const std::string& format) {
    session.take_problems();
    return plan_training(parent, overlay(given, {{"dataset", {{"use", format}}}}), budget);
  };
  if (may_choose_format && user.contains("dataset")) {
    if (const std::string format = format_for_unread(session, user); !format.empty())
      return plan_as(format);
  }
  const Recipe recipe = with_dataset(session, recipe_before_plan(session, user));
  const auto dataset = open_dataset(session, recipe,
                                    may_take_object_masks(recipe, session.registry())
                                        ? Json{{"object_masks", "optional"}}
                                        : Json());
  if (const std::string format = format_for_unread(session.registry(), *dataset);
      may_choose_format && !format.empty()) {
    return plan_as(format);
  }
  // A model for the rest of the labels would pass over those without a word.
  if (const Json& unread = member(dataset->description(), "unread_labels");
      unread.is_string() && !user.contains("plugin")) {
    ask_for_plugin(session, user, ", which has " + to_display(unread) + " too");
  }
  report_problems(session, recipe.get<bool>("data.skip_bad"));
  const SplitPlan splits = plan_splits(*dataset, recipe, reporter);
  // Another program's plan comes of all the cases, before any is held out.
  const std::vector<Record> samples =
      imitates ? survey_labels(session, *dataset, whole_split(*dataset, splits.train.split),
                               worker_count(recipe), SurveyExtent::kAll)
               : survey_labels(session, *dataset, splits.train, worker_count(recipe));
  Json situation = planning_situation(session, recipe, *dataset, user);
  situation.update(
      {{"samples", splits.train.size()},
       {"validation_samples", recipe.get<bool>("eval.enabled") ? splits.val.size() : 0},
       {"budget", budget ? Json(*budget) : Json()}});
  for (const ComponentInfo* info : planners) {
    const Planner planner(session, info->name);
    const auto ask = [&](const Json& unavailable) {
      Json own = situation;
      own["unavailable"] = unavailable;
      return ask_planner(session, planner, std::move(own), samples, *dataset);
    };
    if (auto plan = plan_with(session, ask, user)) return std::move(*plan);
  }
  return {user};
}

}  // namespace toolkit
