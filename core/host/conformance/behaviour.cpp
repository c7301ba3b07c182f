#include "host/conformance/behaviour.hpp"

#include <future>

#include <ATen/core/grad_mode.h>

#include "host/base/stopwatch.hpp"
#include "host/base/threads.hpp"
#include "host/network/load.hpp"

namespace toolkit {
namespace {

/// Runs `body`, which may refuse its input but not fail. Returns the failure, or "".
std::string failure_in(const std::function<void()>& body) {
  try {
    body();
  } catch (...) {
    if (const Error error = current_error(); error.status() != TK_BAD_INPUT) return error.what();
  }
  return "";
}

/// What the manifest allows for an option, at its extremes.
std::vector<Json> extremes_of(const Option& option) {
  std::vector<Json> values(option.choices.begin(), option.choices.end());
  if (option.type == "bool") values.emplace_back(option.default_value != true);
  for (const std::optional<double>& bound : {option.min, option.max}) {
    if (bound) values.emplace_back(*bound);
  }
  for (Json& value : values) value = option.coerce(value, option.name);
  return values;
}

}  // namespace

Verdict check_bad_input(Session& session, const ComponentInfo& component) {
  const TemporaryFolder folder;
  fs::path path = folder.path();
  if (!component.folder.documents.empty()) {
    write_atomically(path / component.folder.documents.front(), "{}");
    write_safetensors(path / component.folder.weights.front(), {});
  } else if (component.kind != "dataset") {
    path /= "noise" + (component.suffixes.empty() ? "" : component.suffixes.front());
    write_atomically(path, component.keys.empty() ? "This is not that kind of file.\n"
                                                  : join(component.keys, ": 1\n") + ": 1\n");
  }
  const Subject subject = subject_on_path(session, component, {{"use", component.name}}, path);
  const std::string failure = failure_in([&] { subject.create(subject.entry)({}); });
  if (failure.empty()) return {};
  return Verdict::failed(
      fmt::format("given {}, it must refuse with TK_BAD_INPUT (tk::BadInput), but: {}",
                  component.kind == "dataset" ? "an empty folder" : "nonsense", failure));
}

Verdict check_options(const Subject& subject, const ComponentInfo& component) {
  size_t count = 0;
  for (const Option& option : component.options) {
    // A number's extremes, and a model's other shapes, may take too long to run.
    const bool runs = component.kind != "model" && !option.min && !option.max;
    for (const Json& value : extremes_of(option)) {
      Json entry = subject.entry;
      entry[option.name] = value;
      const std::string failure = failure_in([&] {
        const Exercise exercise = subject.create(entry);
        if (runs) exercise({});
      });
      if (!failure.empty()) {
        return Verdict::failed(fmt::format("with {}={}, which its manifest allows: {}", option.name,
                                           to_display(value), failure));
      }
      ++count;
    }
  }
  return {.detail = count == 0 ? "its defaults" : fmt::format("{} other values", count)};
}

Verdict check_handles(const Subject& subject) {
  // It has run before, so what it keeps for good is counted already.
  const int64_t tensors = owned_handles().tensors;
  const int64_t records = owned_handles().records;
  subject.create(subject.entry)({});
  for (const auto& [what, change] : {std::pair("tensors", owned_handles().tensors - tensors),
                                     {"records", owned_handles().records - records}}) {
    if (change > 0) return Verdict::failed(fmt::format("it leaks {}: {} in one use", what, change));
    if (change < 0) return Verdict::failed(fmt::format("it frees {} that it does not own", what));
  }
  return {};
}

Verdict check_determinism(const Subject& subject, const ComponentInfo& component) {
  const Record first = subject.create(subject.entry)({.seed = 1});
  const Exercise again = subject.create(subject.entry);
  if (const std::string found = difference(first, again({.seed = 1})); !found.empty()) {
    return Verdict::failed(fmt::format(
        "two runs with one seed differ in {}; draw random numbers only from the context", found));
  }
  // A model's running statistics have moved by now.
  if (component.kind == "model") return {};
  again({.variant = 1, .seed = 2});
  if (const std::string found = difference(first, again({.seed = 1})); !found.empty())
    return Verdict::failed(fmt::format("{} depends on the calls that came before", found));
  for (int64_t seed = 2; component.deterministic && seed < 10; ++seed) {
    if (const std::string found = difference(first, again({.seed = seed})); !found.empty()) {
      return Verdict::failed(fmt::format(
          "its manifest calls it deterministic, but {} changes with the seed or the epoch", found));
    }
  }
  return {};
}

Verdict check_threads(const Subject& subject) {
  constexpr int64_t kThreads = 4;
  constexpr double kSeconds = 0.2;
  const Exercise exercise = subject.create(subject.entry);
  const auto trial = [](int64_t thread) { return Trial{thread % kVariants, thread, true}; };
  std::vector<Record> alone;
  alone.reserve(kThreads);
  for (int64_t thread = 0; thread < kThreads; ++thread) alone.push_back(exercise(trial(thread)));

  std::vector<std::future<std::string>> differences;
  differences.reserve(kThreads);
  for (int64_t thread = 0; thread < kThreads; ++thread) {
    differences.push_back(std::async(std::launch::async, [&, thread] {
      compute_on_this_thread_only();
      std::string found;
      for (const Stopwatch watch; found.empty() && watch.seconds() < kSeconds;)
        found = difference(alone[thread], exercise(trial(thread)));
      return found;
    }));
  }
  for (auto& future : differences) {
    if (const std::string found = future.get(); !found.empty()) {
      return Verdict::failed(fmt::format(
          "on {} threads at once, {} is not what it is on one; const methods must change nothing",
          kThreads, found));
    }
  }
  return {};
}

Verdict check_saving(Session& session, const Subject& subject) {
  const at::NoGradGuard no_grad;
  const Scene& scene = *subject.scene;
  const Record batch = scene.batch(0);
  Model trained(session, subject.entry, scene.dataset_description(), 1);
  trained.state().initialize(1);
  trained.forward(batch, Trial().step_context());

  const TemporaryFolder folder;
  const fs::path file = folder.path() / "checkpoint.safetensors";
  save_checkpoint(file, {scene.recipe().tree(), scene.dataset_description(), Json::object(),
                         trained.state().tensors()});
  const Checkpoint checkpoint = load_checkpoint(file);
  Model loaded(session, checkpoint.recipe["model"], checkpoint.description, 2);
  loaded.state().initialize(2);
  load_weights(loaded.state(), checkpoint.model, Coverage::kWhole, "its checkpoint",
               session.reporter());

  const std::string found = difference(trained.forward(batch, {}), loaded.forward(batch, {}));
  if (found.empty()) return {};
  return Verdict::failed(fmt::format(
      "after saving and loading, its '{}' differs; declare all that it learns or draws as tensors",
      found));
}

}  // namespace toolkit
