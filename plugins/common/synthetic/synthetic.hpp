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
  tk::Tensor mask;                    ///< 1 on every shape.
  std::vector<Object> objects;        ///< Label 0 is an ellipse, 1 a rectangle and 2 a triangle.
  std::vector<tk::ObjectMask> masks;  ///< What shows of each, since later ones lie on top.
};

class SyntheticDataset : public GeneratedDataset {
 protected:
  SyntheticDataset(const tk::Setup& setup, const std::vector<std::string>& classes);
  /// Two objects' boxes share at most `overlap` of the smaller one.
  Scene draw(double overlap = 0.15) const;
};

}  // namespace common
