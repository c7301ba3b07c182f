#include "host/jobs/inspect.hpp"

#include "host/data/negatives.hpp"
#include "host/data/survey.hpp"
#include "host/data/transforms.hpp"
#include "host/infer/results.hpp"
#include "host/network/network.hpp"
#include "host/pack/open_dataset.hpp"
#include "host/pack/pack.hpp"

namespace toolkit {
namespace {

Json to_json(std::vector<Problem> problems) {
  // Workers add theirs in no fixed order.
  std::ranges::stable_sort(problems, {}, [](const Problem& problem) {
    return std::pair(!problem.is_error, problem.place.substr(0, problem.place.rfind(':')));
  });
  Json list = Json::array();
  for (const Problem& problem : problems) {
    list.push_back({{"severity", problem.is_error ? "error" : "warning"},
                    {"place", problem.place},
                    {"message", problem.message}});
  }
  return list;
}

}  // namespace

Json check_dataset(Session& session, const Recipe& request, CheckDepth depth) {
  const Recipe recipe = with_dataset(session, request);
  const auto dataset = open_dataset(session, recipe);
  std::optional<SplitPlan> plan;
  try {
    Silence silence;
    plan =
        plan_splits(*dataset, recipe, depth == CheckDepth::kQuick ? session.reporter() : silence);
  } catch (const InputError& error) {
    session.add_problem(
        {false, recipe.text("data.path"), fmt::format("to train on it: {}", error.what())});
  }
  if (depth == CheckDepth::kFull) {
    std::optional<Network> network;
    if (!recipe.at("model").is_null()) network.emplace(session, recipe, dataset->description());
    survey_all(session, recipe, *dataset, [&](const Record& sample, int64_t position) {
      if (network) network->prepare(sample, StepContext{.training = true} / position, true);
    });
  } else if (plan) {
    survey_quickly(session, recipe, *dataset, *plan);
  }
  if (plan) {
    if (const auto lack = lack_of_objects(session, recipe, *dataset, plan->train))
      session.add_problem(*lack);
  }
  return {{"format", dataset->info().name},
          {"classes", dataset->description().value("classes", Json::array())},
          {"splits", dataset->description()["splits"]},
          {"problems", to_json(take_problems(session))}};
}

int64_t preview_dataset(Session& session, const Recipe& request, const PreviewRequest& preview) {
  const Recipe recipe = with_dataset(session, request);
  const auto dataset = open_dataset(session, recipe);
  const Strings splits = dataset->splits();
  std::string split = preview.split;
  if (split.empty()) {
    split = recipe.text("data.train_split");
    if (std::ranges::count(splits, split) == 0 && !splits.empty()) split = splits.front();
  }
  const Subset samples = whole_split(*dataset, split);

  Json overlay = recipe.at("overlay");
  if (overlay.is_null()) overlay = overlay_for_data(session, recipe);
  if (overlay.is_null()) {
    throw InputError("{} names no writer that draws its samples; pass --plugin", dataset->label());
  }
  Json description = dataset->description();
  if (!recipe.at("model").is_null())
    description = Model(session, recipe.at("model"), description).description();
  const Transforms transforms(session, recipe, description);
  Guard guard(session, {preview.out, preview.address});
  guard.protect_dataset(recipe.text("data.path"));
  Results results(session, std::move(guard), {overlay}, description);

  const RandomKey key = RandomKey(recipe.get<int64_t>("seed")) / "preview";
  const auto others = [&](RandomKey chooser) {
    const auto source =
        load_sample(session, *dataset, samples, chooser.permuted(0, samples.size()), true);
    return source ? transforms.apply_fixed(*source, {.training = true}) : std::vector<Record>();
  };
  int64_t drawn = 0;
  results.keep_on_failure([&] {
    for (int64_t i = 0; i < samples.size() && drawn < preview.count; ++i) {
      session.throw_if_stopped();
      const auto source =
          load_sample(session, *dataset, samples, key.permuted(i, samples.size()), true);
      if (!source) continue;
      results.protect(*source);
      const StepContext step_context{.training = true, .key = key / i};
      for (const Record& sample : transforms.apply_rest(
               transforms.apply_fixed(*source, step_context), step_context, others)) {
        results.write(sample, sample);
        ++drawn;
      }
    }
  });
  results.finish();
  report_problems(session, true);
  return drawn;
}

}  // namespace toolkit
