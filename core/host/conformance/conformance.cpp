#include "host/conformance/conformance.hpp"

#include <set>

#include "host/base/threads.hpp"
#include "host/conformance/behaviour.hpp"
#include "host/conformance/placement.hpp"
#include "host/manifest/elf.hpp"
#include "host/manifest/registry.hpp"

namespace toolkit {
namespace {

Verdict check_manifest(const PluginFile& file, const Registry& registry) {
  if (!file.problem.empty()) return Verdict::failed(file.problem);
  const Manifest& manifest = file.manifest;
  std::set<std::pair<std::string, std::string>> seen;
  for (const ComponentInfo& component : manifest.components) {
    if (!seen.emplace(component.kind, component.name).second)
      return Verdict::failed(
          fmt::format("it has the {} '{}' twice", component.kind, component.name));
  }
  if (manifest.recipe.is_null())
    return seen.empty() ? Verdict::failed("it has neither a component nor a recipe") : Verdict();
  Recipe::for_plugin(manifest.name, Json::object(), registry);
  Recipe::for_plugin(manifest.name, {{"data", {{"path", "data"}}}}, registry);
  return {};
}

Verdict check_symbols(const PluginFile& file) {
  Strings exported = exported_symbols(file.path);
  if (std::erase(exported, "tk_plugin_entry") == 0)
    return Verdict::failed("it does not export tk_plugin_entry; see TK_PLUGIN");
  if (!exported.empty()) {
    return Verdict::failed(fmt::format("it also exports {}; link it with the SDK's version script",
                                       join_some(exported)));
  }
  for (const std::string& library : needed_libraries(file.path)) {
    const bool is_libtorch = library.starts_with("libtorch") || library.starts_with("libc10");
    if (library.starts_with("libtoolkit") || (is_libtorch && file.manifest.libtorch.empty())) {
      return Verdict::failed(
          fmt::format("it links {}; only a plugin whose manifest has 'libtorch' may link LibTorch, "
                      "and none the host",
                      library));
    }
  }
  return {};
}

/// The checks of one plugin file, in their order.
class Suite {
 public:
  Suite(Session& session, const ConformanceRequest& request)
      : session_(session), request_(request) {
    const PluginFile& file = session.registry().plugins().front();
    const size_t manifest =
        add("", "manifest", {}, [&] { return check_manifest(file, session.registry()); });
    add("", "symbols", {}, [&] { return check_symbols(file); });
    for (const ComponentInfo& component : file.manifest.components) add_checks(component, manifest);
    add("", "exit", {}, nullptr);
  }

  const std::vector<IsolatedStep>& steps() const { return steps_; }

  Json report(const std::vector<Verdict>& verdicts) const {
    Json checks = names_;
    for (size_t i = 0; i < verdicts.size(); ++i) {
      checks[i]["status"] = verdicts[i].word();
      checks[i]["detail"] = verdicts[i].detail;
    }
    return {
        {"plugin", session_.registry().plugins().front().manifest.name},
        {"passed", std::ranges::count(verdicts, Verdict::Status::kFailed, &Verdict::status) == 0},
        {"checks", checks}};
  }

 private:
  size_t add(const std::string& component, const char* check, std::optional<size_t> needs,
             std::function<Verdict()> run) {
    names_.push_back({{"component", component}, {"check", check}});
    steps_.push_back({std::move(run), needs});
    return steps_.size() - 1;
  }

  void add_checks(const ComponentInfo& component, size_t manifest) {
    const std::string name = component.kind + " " + component.name;
    const size_t loads = add(name, "loading", manifest, [&] {
      const Instance instance(session_, component.kind, component.name);
      return Verdict();
    });
    if (reads_files(component))
      add(name, "bad_input", loads, [&] { return check_bad_input(session_, component); });

    std::optional<size_t> runs;
    const auto add_on_subject = [&](const char* check,
                                    const std::function<Verdict(const Subject&)>& run) {
      return add(name, check, runs.value_or(loads), [this, &component, run] {
        // Placed on demand, since a child may start at any step.
        if (std::exchange(placed_for_, &component) != &component)
          placed_ = place(session_, component, request_);
        const Subject* subject = std::get_if<Subject>(&placed_);
        return subject != nullptr ? run(*subject) : std::get<Verdict>(placed_);
      });
    };
    runs =
        add_on_subject("running", [](const Subject& it) { return Verdict{.detail = it.setting}; });
    add_on_subject("options", [&](const Subject& it) { return check_options(it, component); });
    add_on_subject("handles", check_handles);
    add_on_subject("determinism",
                   [&](const Subject& it) { return check_determinism(it, component); });
    if (!is_within(component.kind, {"filter", "writer", "importer", "planner"}))
      add_on_subject("threads", check_threads);
    if (component.kind == "model" || component.kind == "loss")
      add_on_subject("gradients",
                     [&](const Subject& it) { return check_gradients(session_, it, component); });
    if (component.kind == "model")
      add_on_subject("saving", [&](const Subject& it) { return check_saving(session_, it); });
  }

  Session& session_;
  const ConformanceRequest& request_;
  std::vector<IsolatedStep> steps_;
  Json names_ = Json::array();
  const ComponentInfo* placed_for_ = nullptr;
  std::variant<Subject, Verdict> placed_;
};

}  // namespace

Json check_plugin(Session& session, const ConformanceRequest& request) {
  for (const fs::path& path : request.data) {
    if (!fs::exists(path)) throw InputError("--data {}: no such file or folder", path.string());
  }
  std::vector<fs::path> places = session.registry().folders();
  places.insert(places.begin(), fs::absolute(request.file));
  const Registry registry(places);
  if (const Json& plugin = member(request.user, "plugin"); plugin.is_string())
    registry.plugin(plugin);
  Silence silence;
  Session quiet(registry, silence, session.stop_flag());
  // Or else results would depend on how the work was shared out.
  set_compute_threads(1);
  Suite suite(quiet, request);
  const auto verdicts = run_isolated(session, suite.steps(), request.isolation);
  return verdicts ? suite.report(*verdicts) : Json();
}

}  // namespace toolkit
