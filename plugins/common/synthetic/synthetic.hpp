// Generated pictures of one to four shapes on clutter.
#pragma once

#include <string>
#include <vector>

#include "common/boxes/objects.hpp"
#include "common/synthetic/generated.hpp"
#include "toolkit/sdk/plugin.hpp"

namespace common {

struct Scene {
  tk::Tensor image;
  tk::Tensor mask;              ///< 1 on every shape.
  std::vector<Object> objects;  ///< Label 0 is an ellipse, 1 a rectangle and 2 a triangle.
};

class SyntheticDataset : public GeneratedDataset {
 protected:
  SyntheticDataset(const tk::Setup& setup, const std::vector<std::string>& classes);
  Scene draw() const;
};

}  // namespace common
