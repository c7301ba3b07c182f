#include "label_files.hpp"

#include "array_files.hpp"
#include "class_map.hpp"
#include "common/files/pairs.hpp"
#include "common/images/picture.hpp"
#include "itk_files.hpp"
#include "nifti.hpp"
#include "toolkit/sdk/ops.hpp"

namespace volume_io {
namespace {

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
  const tk::Tensor labels = stored_values(prediction["mask"].slice(0, 0, 1), is_picture);
  const fs::path file = folder_ / (source.text("stem") + (is_picture       ? ".png"
                                                          : suffix.empty() ? ".nii.gz"
                                                                           : suffix));
  if (is_picture && labels.dtype() == TK_UINT16) {
    common::write_picture(file, common::planes(labels.values<uint16_t>()).at(0));
  } else if (is_picture) {
    common::write_picture(file, common::planes(labels.values<uint8_t>()).at(0));
  } else if (format == ".npy") {
    common::write_file(file, labels.dtype() == TK_UINT8 ? npy_bytes<uint8_t>(labels.select(0, 0))
                                                        : npy_bytes<uint16_t>(labels.select(0, 0)));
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
