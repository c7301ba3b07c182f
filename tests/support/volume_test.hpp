#pragma once

#include <ATen/ops/arange.h>
#include <ATen/ops/zeros.h>
#include <c10/util/accumulate.h>

#include "support/mask_test.hpp"
#include "support/volume_files.hpp"

namespace toolkit::test {

using Sizes = std::vector<int64_t>;

/// The formulas of tests/parity/monai_figures.py.
inline at::Tensor wave(const Sizes& shape, double rate) {
  return at::arange(c10::multiply_integers(shape), at::kDouble).mul(rate).sin().reshape(shape);
}
/// [1, shape...]
inline at::Tensor blobs(const Sizes& shape, double phase) {
  at::Tensor level = at::zeros({1}, at::kDouble);
  double axis = 0;
  for (const int64_t size : shape) {
    const at::Tensor x = at::arange(size, at::kDouble).mul(0.3 + 0.1 * axis);
    level = level.unsqueeze(-1).add(x.add(phase * (axis + 1)).sin());
    ++axis;
  }
  return level.gt(0.3).to(at::kByte).add(level.gt(1.2));
}

/// Oblique, mirrored, anisotropic, and with its axes in another order than the world's.
inline TestVolume awkward_volume() {
  return {.steps = {{{0, 0.48, 0.14}, {-0.75, 0, 0}, {0, 0.7, -2.4}}}, .origin = {12.5, -30, 7}};
}

class VolumeTest : public MaskTest {
 protected:
  Record read_path(const std::string& path) {
    return session.read({sizeof(tk_source), path.c_str(), nullptr, 0});
  }
  Record stored(const std::string& name, const std::string& bytes) {
    return read_path(scratch.write(name, bytes));
  }
  /// Under names in no order. Returns the folder.
  std::string write_series(const std::string& folder, const TestVolume& volume) const {
    for (int z = 0; z < volume.size[2]; ++z)
      scratch.write(fmt::format("{}/IM{}", folder, (z * 7 + 3) % 101), volume.dicom(z));
    return scratch / folder;
  }

  const Json monai =
      Json::parse(read_text(TOOLKIT_SOURCE_FOLDER "/tests/parity/monai_figures.json"));
};

}  // namespace toolkit::test
