#pragma once

#include "volume.hpp"

namespace volume_io {

/// Has `write` make the file, and any beside it, in a hidden folder, and moves them once whole.
template <class Write>
void write_whole(const fs::path& file, const Write& write) try {
  const fs::path staging = file.parent_path() / ("." + file.filename().string() + ".tmp");
  fs::remove_all(staging);  // What a killed command left.
  fs::create_directories(staging);
  try {
    write(staging / file.filename());
    for (const fs::path& made : std::vector<fs::path>(fs::directory_iterator(staging), {}))
      fs::rename(made, file.parent_path() / made.filename());
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(staging, ignored);
    throw;
  }
  fs::remove(staging);
} catch (const std::system_error& error) {
  throw tk::Error(TK_FAILED,
                  tk::concat(file.string(), ": cannot write it: ", error.code().message()));
}

/// NumPy's format, for unsigned or floating-point values.
template <class T>
std::string npy_bytes(const tk::Tensor& array) {
  std::string header = tk::concat("{'descr': '<", std::is_floating_point_v<T> ? "f" : "u",
                                  sizeof(T), "', 'fortran_order': False, 'shape': (");
  for (int64_t axis = 0; axis < array.rank(); ++axis) header += tk::concat(array.size(axis), ", ");
  header += "), }";
  header.resize(117, ' ');  // With what comes before and after it, 128 bytes.
  const auto values = array.values<T>();
  return std::string("\x93NUMPY\x01\x00\x76\x00", 10) + header + "\n" +
         std::string(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

}  // namespace volume_io
