#include "label_files.hpp"

#include "class_map.hpp"
#include "common/files/pairs.hpp"
#include "common/images/picture.hpp"
#include "itk_files.hpp"
#include "nifti.hpp"

namespace volume_io {
namespace {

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

template <class T>
std::string npy_bytes(const tk::Tensor& labels) {
  std::string header =
      tk::concat("{'descr': '<u", sizeof(T), "', 'fortran_order': False, 'shape': (");
  for (int64_t axis = 1; axis < labels.rank(); ++axis)
    header += tk::concat(labels.size(axis), ", ");
  header += "), }";
  header.resize(117, ' ');  // With what comes before and after it, 128 bytes.
  const auto values = labels.values<T>();
  return std::string("\x93NUMPY\x01\x00\x76\x00", 10) + header + "\n" +
         std::string(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

template <class T>
tk::Tensor looked_up(const tk::Tensor& mask, const std::vector<int64_t>& values) {
  const auto result = tk::Tensor::create<T>(mask.shape());
  std::ranges::transform(mask.values<uint8_t>(), result.begin(), [&](uint8_t id) {
    return static_cast<T>(id == 0 ? 0 : values.at(id - 1));
  });
  return result.tensor();
}

}  // namespace

LabelFiles::LabelFiles(const tk::Setup& setup)
    : folder_(setup.path),
      values_(setup.description["category_ids"].list<int64_t>()),
      segments_(class_segments(setup.description)) {
  common::disable_opencv_threads();
  silence_libraries();
}

tk::Tensor LabelFiles::stored_values(const tk::Tensor& mask, bool as_picture) const {
  if (values_.empty())
    return as_picture && segments_.size() == 1 ? looked_up<uint8_t>(mask, {255}) : mask;
  return std::ranges::max(values_) > UINT8_MAX ? looked_up<uint16_t>(mask, values_)
                                               : looked_up<uint8_t>(mask, values_);
}

void LabelFiles::write(const tk::Record& source, const tk::Record& prediction) {
  const fs::path input = source.text("path");
  const std::string suffix = common::volume_suffix(input);
  const std::string format = common::lowercase(suffix);
  const bool is_picture = suffix.empty() && prediction["mask"].rank() == 3;
  const tk::Tensor labels = stored_values(prediction["mask"], is_picture);
  const fs::path file = folder_ / (source.text("stem") + (is_picture       ? ".png"
                                                          : suffix.empty() ? ".nii.gz"
                                                                           : suffix));
  if (is_picture && labels.dtype() == TK_UINT16) {
    common::write_picture(file, common::planes(labels.values<uint16_t>()).at(0));
  } else if (is_picture) {
    common::write_picture(file, common::planes(labels.values<uint8_t>()).at(0));
  } else if (format == ".npy") {
    common::write_file(file, labels.dtype() == TK_UINT8 ? npy_bytes<uint8_t>(labels)
                                                        : npy_bytes<uint16_t>(labels));
  } else {
    write_whole(file, [&](const fs::path& staged) {
      if (format.empty()) {
        write_nifti(staged, labels, common::world_of(source).value_or(common::Matrix()));
      } else if (format.starts_with(".nii")) {
        write_nifti(staged, labels, input);
      } else {
        write_like(staged, labels, input, segments_);
      }
    });
  }
}

}  // namespace volume_io
