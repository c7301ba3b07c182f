#include "support/volume_files.hpp"

#include <cmath>

#include <fmt/format.h>

namespace toolkit::test {
namespace {

template <class T>
std::string little_endian(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

std::string element(uint16_t group, uint16_t number, const std::string& type, std::string value) {
  if (value.size() % 2 != 0) value += type == "UI" ? '\0' : ' ';
  const std::string length = type == "OW"
                                 ? std::string(2, '\0') + little_endian<uint32_t>(value.size())
                                 : little_endian<uint16_t>(value.size());
  return little_endian(group) + little_endian(number) + type + length + value;
}

double length_of(const Triple& step) { return std::hypot(step[0], step[1], step[2]); }

}  // namespace

std::string TestVolume::voxels() const {
  std::string bytes;
  for (int i = 0; i < size[0] * size[1] * size[2]; ++i) {
    bytes += little_endian(
        static_cast<int16_t>(value(i % size[0], i / size[0] % size[1], i / size[0] / size[1])));
  }
  return bytes;
}

std::string TestVolume::nrrd() const {
  return fmt::format(
      "NRRD0004\ntype: short\ndimension: 3\nspace: left-posterior-superior\nsizes: {}\n"
      "space directions: ({}) ({}) ({})\nendian: little\nencoding: raw\nspace origin: ({})\n\n{}",
      fmt::join(size, " "), fmt::join(steps[0], ","), fmt::join(steps[1], ","),
      fmt::join(steps[2], ","), fmt::join(origin, ","), voxels());
}

std::string TestVolume::nifti() const {
  std::string header(352, '\0');
  const auto put = [&](size_t offset, auto number) {
    header.replace(offset, sizeof(number), little_endian(number));
  };
  put(0, 348);
  put(40, int16_t{3});
  put(70, int16_t{4});
  put(72, int16_t{16});
  put(76, 1.0F);
  put(108, 352.0F);
  put(123, char{2});
  header.replace(148, 11, kPatientName);
  put(254, int16_t{1});
  for (size_t i = 0; i < 3; ++i) {
    put(42 + 2 * i, static_cast<int16_t>(size[i]));
    put(80 + 4 * i, static_cast<float>(length_of(steps[i])));
    for (size_t j = 0; j < 4; ++j)
      put(280 + 16 * i + 4 * j,
          static_cast<float>((i < 2 ? -1 : 1) * (j < 3 ? steps[j] : origin)[i]));
  }
  return header.replace(344, 3, "n+1") + voxels();
}

std::string TestVolume::npy() const {
  const std::string header =
      fmt::format("{{'descr': '<i2', 'fortran_order': False, 'shape': ({}, {}, {}), }}", size[2],
                  size[1], size[0]);
  return std::string("\x93NUMPY\x01\x00\x76\x00", 10) + fmt::format("{:117}\n", header) + voxels();
}

std::string TestVolume::dicom(int z, int series) const {
  Triple position{};
  std::array<double, 6> orientation{};
  for (size_t i = 0; i < 3; ++i) {
    position[i] = origin[i] + z * steps[2][i];
    orientation[i] = steps[0][i] / length_of(steps[0]);
    orientation[3 + i] = steps[1][i] / length_of(steps[1]);
  }
  const auto number = [](uint16_t tag, int amount) {
    return element(0x28, tag, "US", little_endian(static_cast<uint16_t>(amount)));
  };
  const std::string ct = "1.2.840.10008.5.1.4.1.1.2";
  const std::string meta = element(2, 2, "UI", ct) + element(2, 0x10, "UI", "1.2.840.10008.1.2.1");
  const size_t bytes = size_t{2} * size[0] * size[1];
  return std::string(128, '\0') + "DICM" +
         element(2, 0, "UL", little_endian<uint32_t>(meta.size())) + meta +
         element(8, 0x16, "UI", ct) + element(8, 0x60, "CS", "CT") +
         element(0x10, 0x10, "PN", kPatientName) +
         element(0x20, 0xE, "UI", fmt::format("1.2.{}", series)) +
         element(0x20, 0x11, "IS", std::to_string(series)) +
         element(0x20, 0x32, "DS", fmt::format("{:.8g}", fmt::join(position, "\\"))) +
         element(0x20, 0x37, "DS", fmt::format("{:.8g}", fmt::join(orientation, "\\"))) +
         number(2, 1) + element(0x28, 4, "CS", "MONOCHROME2") + number(0x10, size[1]) +
         number(0x11, size[0]) +
         element(0x28, 0x30, "DS",
                 fmt::format("{:.8g}\\{:.8g}", length_of(steps[1]), length_of(steps[0]))) +
         number(0x100, 16) + number(0x101, 16) + number(0x102, 15) + number(0x103, 1) +
         element(0x7FE0, 0x10, "OW", voxels().substr(z * bytes, bytes));
}

}  // namespace toolkit::test
