// Generated pictures of one to four shapes on clutter.
#pragma once

#include <string>
#include <vector>

#include "common/objects.hpp"
#include "toolkit/sdk/plugin.hpp"

namespace common {

struct Scene {
  tk::Tensor image;
  tk::Tensor mask;              ///< 1 on every shape.
  std::vector<Object> objects;  ///< Label 0 is an ellipse, 1 a rectangle and 2 a triangle.
};

/// Takes the options size, train, val and test.
class SyntheticDataset {
 public:
  std::string name(const std::string& split, int64_t index) const {
    return tk::concat(split, "-", index + 1);
  }

 protected:
  SyntheticDataset(const tk::Setup& setup, const std::vector<std::string>& classes);

  /// The host keys the generator by split and index, so a sample is always the same.
  Scene draw() const;

 private:
  int size_;
};

}  // namespace common
