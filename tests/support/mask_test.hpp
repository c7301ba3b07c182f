#pragma once

#include "host/pack/open_dataset.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {

/// For the components around binary masks.
class MaskTest : public HostTest {
 protected:
  /// A grey PGM image, whatever its suffix.
  std::string write_grey(const std::string& name, const Numbers& levels, size_t width,
                         int peak = 255) const {
    std::string text = fmt::format("P2\n{} {}\n{}\n", width, levels.size() / width, peak);
    for (const double level : levels) text += fmt::format("{} ", static_cast<int>(level));
    return scratch.write(name, text + "\n");
  }
  at::Tensor read(const std::string& name) {
    const std::string path = scratch / name;
    return field(session.read({sizeof(tk_source), path.c_str(), nullptr, 0}), "image");
  }
  std::unique_ptr<Dataset> open(const std::string& options = "{}", const std::string& path = "") {
    const Json tree{{"data", {{"path", path.empty() ? scratch.path() : path}}},
                    {"dataset", yaml(options)}};
    return open_dataset(session, with_dataset(session, {tree, registry}));
  }

  const Json peers = Json::parse(read_text(TOOLKIT_SOURCE_FOLDER "/tests/parity/mask_scores.json"));
};

}  // namespace toolkit::test
