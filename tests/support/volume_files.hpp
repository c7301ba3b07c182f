// The bytes of small files in the medical formats, written from their specifications.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

namespace toolkit::test {

using Triple = std::array<double, 3>;

struct TestVolume {
  std::array<int, 3> size{4, 3, 2};  ///< x, y, z
  std::function<int(int x, int y, int z)> value = [](int x, int y, int z) {
    return x + 10 * y + 100 * z;
  };
  /// In LPS millimetres: a step along each axis, and the first voxel's centre.
  std::array<Triple, 3> steps{{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  Triple origin{};

  /// All hold int16.
  std::string voxels() const;
  std::string nrrd() const;
  std::string nifti() const;
  std::string npy() const;
  /// One CT slice, with a patient's name in it.
  std::string dicom(int z, int series = 1) const;
};

inline constexpr const char* kPatientName = "SECRET^NAME";

}  // namespace toolkit::test
