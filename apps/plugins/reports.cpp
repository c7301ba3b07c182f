#include "plugins/reports.hpp"

#include <map>

#include <fmt/format.h>

#include "common/help.hpp"

namespace toolkit::app {
namespace {

/// Paths are not wrapped, so that they can be copied.
std::string listed(const std::string& heading, const Strings& lines) {
  return lines.empty() ? "" : fmt::format("\n{}:\n  {}\n", heading, join(lines, "\n  "));
}

}  // namespace

std::string format_checks(const Json& report) {
  std::string text;
  std::map<std::string, int> counts;
  Rows rows;
  const Json& checks = report["checks"];
  for (size_t i = 0; i < checks.size(); ++i) {
    const std::string status = checks[i]["status"];
    const std::string detail = checks[i]["detail"];
    const std::string component = checks[i]["component"];
    ++counts[status];
    rows.emplace_back(checks[i]["check"], (status == "failed" ? "FAILED" : status) +
                                              (detail.empty() ? "" : ": " + detail));
    if (i + 1 == checks.size() || checks[i + 1]["component"] != component) {
      text += format_rows(component.empty() ? "plugin " + to_display(report["plugin"]) : component,
                          std::exchange(rows, {}));
    }
  }
  return fmt::format("{}\n\n{} passed, {} failed, {} skipped\n", trim(text), counts["passed"],
                     counts["failed"], counts["skipped"]);
}

std::string format_diagnosis(const Json& report) {
  const Json& libtorch = report["libtorch"];
  const auto with = [&](const char* key) { return libtorch[key] == true ? "with" : "without"; };
  std::string text = fmt::format("LibTorch {}, {} MKL, {} oneDNN, {} CUDA\n  {}\n",
                                 to_display(libtorch["version"]), with("mkl"), with("onednn"),
                                 with("cuda"), to_display(libtorch["library"]));

  Strings devices;
  for (const auto& [name, device] : report["devices"].items()) {
    devices.push_back(name != "cpu"
                          ? fmt::format("{}: {} found", name, to_display(device["count"]))
                          : fmt::format("cpu: {} cores, {}, {} the tuned kernels",
                                        to_display(device["cores"]),
                                        to_display(libtorch["instructions"]),
                                        device["own_kernels"] == true ? "with" : "without"));
  }
  Strings folders;
  for (const Json& folder : report["search_path"]) {
    folders.push_back(fmt::format(
        "{} ({})", to_display(folder["folder"]),
        folder["exists"] == true ? to_display(folder["plugins"]) + " in use" : "absent"));
  }
  Strings shadowed;
  for (const Json& entry : report["shadowed"]) {
    shadowed.push_back(fmt::format("{}: {} hides {}", to_display(entry["what"]),
                                   to_display(entry["by"]), to_display(entry["path"])));
  }
  Strings problems;
  for (const Json& entry : report["problems"])
    problems.push_back(to_display(entry["path"]) + ": " + to_display(entry["reason"]));
  return text + listed("Devices", devices) + listed("Search path, in order", folders) +
         listed("Shadowed", shadowed) + listed("Not usable", problems) +
         fmt::format("\nUsable plugins: {}; not usable: {}\n", to_display(report["loadable"]),
                     problems.size());
}

}  // namespace toolkit::app
