#pragma once

#include "host/pack/open_dataset.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {

class Datasets : public HostTest {
 protected:
  /// Detects the format of `path`, by default the scratch folder.
  void open(const std::string& changes = "{}", const std::string& path = "") {
    const Json tree =
        overlay({{"data", {{"path", path.empty() ? scratch.path() : path}}}}, yaml(changes));
    dataset = open_dataset(session, with_dataset(session, {tree, registry}));
  }
  Record get(int64_t index, const std::string& split = "train") const {
    return dataset->get(split, index);
  }
  Strings classes() const { return dataset->description()["classes"]; }
  Strings problems() {
    Strings lines;
    for (const Problem& problem : take_problems(session)) {
      const std::string place = fs::path(problem.place).lexically_relative(scratch.path());
      lines.push_back(
          fmt::format("{} {}: {}", problem.is_error ? "error" : "warning", place, problem.message));
    }
    return lines;
  }

  std::unique_ptr<Dataset> dataset;
};

}  // namespace toolkit::test
