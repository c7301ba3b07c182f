#include "host/data/open.hpp"

#include "host/data/roles.hpp"
#include "host/manifest/registry.hpp"
#include "host/storage/staging.hpp"

namespace toolkit {
namespace {

constexpr size_t kMostKindsShown = 10;

std::string detect_format(Session& session, const std::string& path, bool takes_object_masks) {
  Strings tried;
  Strings matches;
  std::string unread;
  const auto priority = [&](const ComponentInfo* format) {
    return format->object_masks && !takes_object_masks ? INT64_MIN : format->priority;
  };
  std::vector<const ComponentInfo*> formats = session.registry().components("dataset");
  std::ranges::stable_sort(formats, std::greater(), priority);
  for (size_t i = 0; i < formats.size(); ++i) {
    const ComponentInfo* const format = formats[i];
    if (!matches.empty() && priority(format) < priority(formats[i - 1])) break;
    try {
      if (DatasetFormat(session, format->name).recognizes(path)) matches.push_back(format->name);
      tried.push_back(format->name);
    } catch (const Error& error) {
      session.reporter().warn("cannot try the format '{}': {}", format->name, error.what());
      if (error.status() == TK_BAD_INPUT && std::string_view(error.what()).starts_with(path))
        unread = error.what();
    }
  }
  if (matches.empty() && !unread.empty()) throw InputError("{}", unread);
  if (matches.empty()) {
    std::ranges::sort(tried);
    throw InputError(
        "{}: no dataset format recognises it (tried {}); 'toolkit-plugins info NAME' gives each "
        "one's layout, and --dataset NAME forces one",
        path, join(tried));
  }
  if (matches.size() > 1) {
    throw InputError("{}: it could be read as {}; choose with --dataset NAME", path,
                     join(matches, " or "));
  }
  return matches.front();
}

/// A message's plain words: what is left of it without its numbers, names and paths.
std::string kind_of(const Problem& problem) {
  Strings words = split(problem.message, ' ');
  std::erase_if(words, [](const std::string& word) {
    return word.find_first_not_of("abcdefghijklmnopqrstuvwxyz") != std::string::npos;
  });
  return (problem.is_error ? "error " : "") + join(words, " ");
}

}  // namespace

Recipe with_dataset(Session& session, const Recipe& recipe) {
  const std::string path = staged(session, recipe.text("data.path"));
  if (!path.empty() && !fs::exists(path)) {
    throw InputError("{}: no such file or folder; check --data", path);
  }
  if (!recipe.at("dataset.use").is_null()) return recipe;
  if (path.empty())
    throw InputError("no data was given, and the plugin has no synthetic data; pass --data");
  Json tree = recipe.tree();
  tree["dataset"]["use"] =
      detect_format(session, path, may_take_object_masks(recipe, session.registry()));
  return {tree, session.registry()};
}

Json initial_description(const Recipe& recipe) {
  Json description = Json::object();
  if (!recipe.at("input_size").empty()) description["input_size"] = recipe.at("input_size");
  if (!recipe.at("data.classes").empty()) description["classes"] = recipe.at("data.classes");
  if (!recipe.at("data.pixel_range").empty())
    description["pixel_range"] = recipe.at("data.pixel_range");
  return description;
}

std::vector<Problem> take_problems(Session& session) {
  std::vector<Problem> problems = session.take_problems();
  for (Problem& problem : problems) {
    // A reader's message begins with the file, which need not be named twice.
    const size_t colon = problem.message.find(": ");
    if (colon == std::string::npos || !problem.message.substr(0, colon).ends_with(problem.place))
      continue;
    problem.place = problem.message.substr(0, colon);
    problem.message.erase(0, colon + 2);
  }
  return problems;
}

int64_t report_problems(Session& session, bool skip_bad) {
  const std::vector<Problem> problems = take_problems(session);
  const auto error = std::ranges::find_if(problems, &Problem::is_error);
  if (error != problems.end() && !skip_bad) {
    const auto others = std::ranges::count_if(problems, &Problem::is_error) - 1;
    throw InputError("{}: {}; fix it, or pass --skip-bad{}", error->place, error->message,
                     others > 0 ? fmt::format(" (toolkit-data check lists {} more)", others) : "");
  }
  std::map<std::string, size_t> counts;
  for (const Problem& problem : problems) ++counts[kind_of(problem)];
  size_t shown = 0;
  size_t left = problems.size();
  for (const Problem& problem : problems) {
    const size_t count = std::exchange(counts[kind_of(problem)], 0);
    if (count == 0 || ++shown > kMostKindsShown) continue;
    left -= count;
    session.reporter().warn(
        "{}: {}{}{}", problem.place, problem.message, problem.is_error ? "; left out" : "",
        count > 1 ? fmt::format(" (the first of {}; toolkit-data check lists them)", count) : "");
  }
  if (left > 0)
    session.reporter().warn("the data has {} more problems; toolkit-data check lists them", left);
  return std::ssize(problems);
}

}  // namespace toolkit
