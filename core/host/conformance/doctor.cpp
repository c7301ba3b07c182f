#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/Version.h>
#include <dlfcn.h>

#include "host/base/threads.hpp"
#include "host/conformance/conformance.hpp"
#include "host/kernels/layout.hpp"
#include "host/plugin/library.hpp"
#include "host/recipe/recipe.hpp"

namespace toolkit {
namespace {

Json describe_libtorch() {
  Dl_info library{};
  dladdr(reinterpret_cast<const void*>(&at::get_cpu_capability), &library);
  return {{"version", libtorch_version()},
          {"library", fs::weakly_canonical(library.dli_fname)},
          {"instructions", at::get_cpu_capability()},
          {"mkl", at::hasMKL()},
          {"onednn", at::hasMKLDNN()},
          {"cuda", at::getAccelerator() == at::kCUDA}};
}

Json describe_devices() {
  Json devices{
      {"cpu", {{"cores", available_cores()}, {"own_kernels", kernels::own_kernels_in_use()}}}};
  if (const auto kind = at::getAccelerator())
    devices[c10::DeviceTypeName(*kind, /*lower_case=*/true)] = {
        {"count", static_cast<int64_t>(at::accelerator::deviceCount())}};
  return devices;
}

Json describe_shadows(const Registry& registry) {
  Json shadows = Json::array();
  const auto add = [&](const std::string& what, const PluginFile& file, const PluginFile& by) {
    // A folder may be on the search path twice.
    if (!is_same_file(file.path, by.path))
      shadows.push_back({{"what", what}, {"path", file.path}, {"by", by.path}});
  };
  for (const PluginFile& file : registry.hidden()) {
    add("plugin " + file.manifest.name, file,
        *std::ranges::find(registry.plugins(), file.manifest.name,
                           [](const PluginFile& it) { return it.manifest.name; }));
  }
  for (const PluginFile& file : registry.plugins()) {
    for (const ComponentInfo& component : file.manifest.components) {
      add(component.kind + " " + component.name, file,
          registry.plugin(registry.component(component.kind, component.name).plugin));
    }
  }
  return shadows;
}

Verdict try_to_load(const PluginFile& file, const Registry& registry) {
  if (!file.problem.empty()) return Verdict::failed(file.problem);
  try {
    for (const ComponentInfo& component : file.manifest.components) load_component(file, component);
  } catch (const UnusablePlugin& error) {
    return Verdict::failed(error.reason);
  }
  if (file.manifest.recipe.is_null()) return {};
  try {
    Recipe::for_plugin(file.manifest.name, Json::object(), registry);
  } catch (const InputError& error) {
    return Verdict::failed(fmt::format("its recipe cannot be used: {}", error.what()));
  }
  return {};
}

}  // namespace

Json diagnose(Session& session, const Isolation& isolation) {
  const Registry& registry = session.registry();
  std::vector<IsolatedStep> steps;
  for (const PluginFile& file : registry.plugins())
    steps.push_back({[&] { return try_to_load(file, registry); }});
  const auto verdicts = run_isolated(session, steps, isolation);
  if (!verdicts) return nullptr;

  Json problems = Json::array();
  for (size_t i = 0; i < steps.size(); ++i) {
    if ((*verdicts)[i].status == Verdict::Status::kPassed) continue;
    problems.push_back({{"path", registry.plugins()[i].path}, {"reason", (*verdicts)[i].detail}});
  }
  Json folders = Json::array();
  for (const fs::path& folder : registry.folders()) {
    const auto is_in = [&](const PluginFile& file) {
      return file.path.parent_path() / "" == folder / "";
    };
    folders.push_back({{"folder", folder},
                       {"exists", is_folder(folder)},
                       {"plugins", std::ranges::count_if(registry.plugins(), is_in)}});
  }
  return {{"libtorch", describe_libtorch()},
          {"devices", describe_devices()},
          {"search_path", folders},
          {"loadable", steps.size() - problems.size()},
          {"shadowed", describe_shadows(registry)},
          {"problems", problems}};
}

}  // namespace toolkit
