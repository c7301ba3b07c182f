#include "host/data/inspect.hpp"

#include <set>

#include "host/data/open.hpp"
#include "host/data/prefetcher.hpp"
#include "host/data/splits.hpp"
#include "host/infer/outputs.hpp"
#include "host/loader/manifest.hpp"
#include "host/model/network.hpp"

namespace toolkit {
namespace {

/// The samples of a split that no earlier split had.
Subset unseen(const Subset& split, std::set<std::string>& seen) {
  Subset fresh{split.split};
  for (int64_t i = 0; i < split.size(); ++i) {
    if (!seen.insert(split.names[i]).second) continue;
    fresh.indices.push_back(split.indices[i]);
    fresh.names.push_back(split.names[i]);
  }
  return fresh;
}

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

Json check_dataset(Session& session, const Recipe& request) {
  const Recipe recipe = with_dataset(session, request);
  const auto dataset = open_dataset(session, recipe);
  std::optional<Network> network;
  if (!recipe.at("model").is_null()) network.emplace(session, recipe, dataset->description());

  try {
    Silence silence;
    plan_splits(*dataset, recipe, silence);
  } catch (const InputError& error) {
    session.add_problem(
        {false, recipe.text("data.path"), fmt::format("to train on it: {}", error.what())});
  }

  std::set<std::string> seen;
  for (const std::string& split : dataset->splits()) {
    const Subset samples = unseen(whole_split(*dataset, split), seen);
    const auto workers = recipe.get<int64_t>("workers");
    Prefetcher<void> checks(
        [&](int64_t i) {
          const std::optional<Record> sample = load_sample(session, *dataset, samples, i, true);
          if (sample && network) network->prepare(*sample, Moment{.training = true} / i, true);
        },
        {.end = samples.size(), .workers = workers, .capacity = 4 * workers + 1});
    for (int64_t i = 0; i < samples.size(); ++i) {
      session.throw_if_stopped();
      checks.next();
      session.reporter().progress({"Reading " + split, i + 1, samples.size()});
    }
  }
  return {{"format", dataset->info().name},
          {"classes", dataset->description().value("classes", Json::array())},
          {"splits", dataset->description()["splits"]},
          {"problems", to_json(session.take_problems())}};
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
  if (overlay.is_null() && !dataset->info().overlay.empty())
    overlay["use"] = dataset->info().overlay;
  if (overlay.is_null()) {
    throw InputError("{} names no writer that draws its samples; pass --plugin", dataset->label());
  }
  Json description = dataset->description();
  if (!recipe.at("model").is_null())
    description = Model(session, recipe.at("model"), description).description();
  const Transforms transforms(session, recipe, description);
  Outputs outputs(session, {overlay}, description, preview.out);

  const RandomKey key = RandomKey(recipe.get<int64_t>("seed")) / "preview";
  int64_t drawn = 0;
  for (int64_t i = 0; i < samples.size() && drawn < preview.count; ++i) {
    session.throw_if_stopped();
    const auto source =
        load_sample(session, *dataset, samples, key.permuted(i, samples.size()), true);
    if (!source) continue;
    for (const Record& sample : transforms.apply(*source, {.training = true, .key = key / i})) {
      outputs.write(sample, sample);
      ++drawn;
    }
  }
  outputs.finish();
  settle_problems(session, true);
  return drawn;
}

}  // namespace toolkit
