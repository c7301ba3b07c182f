#pragma once

#include <string>
#include <vector>

#include "toolkit/sdk/plugin.hpp"

namespace common {

/// A dataset that reads no files. Takes the options size, train, val and test. The host keys the
/// generator by split and index, so a sample is always the same.
class GeneratedDataset {
 public:
  std::string name(const std::string& split, int64_t index) const {
    return tk::concat(split, "-", index + 1);
  }

 protected:
  GeneratedDataset(const tk::Setup& setup, const std::vector<std::string>& classes, int channels)
      : size_(setup.options["size"].as<int>()) {
    if (!setup.path.empty())
      throw tk::BadInput("a synthetic dataset reads no files; leave out --data");
    setup.describe.set("classes", classes);
    setup.describe.set("channels", channels);
    for (const char* split : {"train", "val", "test"}) {
      const auto samples = setup.options[split].as<int64_t>();
      if (samples > 0) setup.describe["splits"][split].set("samples", samples);
    }
  }

  int size() const { return size_; }

 private:
  int size_;
};

}  // namespace common
