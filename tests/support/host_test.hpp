#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "host/manifest/registry.hpp"
#include "host/plugin/kinds.hpp"
#include "host/recipe/recipe.hpp"
#include "support/scratch.hpp"

namespace toolkit::test {

using Numbers = std::vector<double>;

/// A tensor's elements in row-major order.
Numbers numbers(const at::Tensor& tensor);
Numbers numbers(const Record& record, const std::string& name);
at::Tensor tensor(const Numbers& values, at::IntArrayRef shape, at::ScalarType dtype = at::kFloat);
const at::Tensor& field(const Record& record, const std::string& name);

inline auto Near(const Numbers& expected, double tolerance = 1e-5) {  // NOLINT(*-identifier-naming)
  return Pointwise(DoubleNear(tolerance), expected);
}

/// An 8-bit image whose pixel (x, y) is (x, y, 200), with boxes given as a flat list of corners.
Record boxes_sample(int64_t width, int64_t height, const Numbers& corners, const Numbers& labels);

Json yaml(const std::string& text);

/// Sanitized plugins, in TOOLKIT_TEST_PLUGINS, come first.
std::vector<fs::path> plugin_folders();

/// A host with the bundled plugins and the tests' own, whose messages are kept.
class HostTest : public ::testing::Test, public Reporter {
 public:
  void log(Level level, const std::string& message) override;
  void progress(const Progress& /*progress*/) override {}

 protected:
  Recipe recipe(const std::string& plugin, const std::string& changes = "{}") const {
    return Recipe::for_plugin(plugin, yaml(changes), registry);
  }

  Scratch scratch;
  Strings messages;
  std::atomic<bool> stop = false;
  Registry registry{plugin_folders()};
  Session session{registry, *this, stop};

 private:
  std::mutex mutex_;
};

}  // namespace toolkit::test
