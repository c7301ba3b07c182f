#include "itk_files.hpp"

#include <cmath>
#include <mutex>

// Debian's ITK headers know only the compiler that built them, and stop any other, the linter's
// too.
#ifdef __clang__
#define ITK_COMPILER_DETECTION_H
#define ITK_COMPILER_CXX_STATIC_ASSERT 1
#define ITK_NOEXCEPT noexcept
#define ITK_NOEXCEPT_EXPR(condition) noexcept(condition)
#endif
#include <gdcmTrace.h>
#include <itkGDCMImageIO.h>
#include <itkMetaImageIO.h>
#include <itkNiftiImageIO.h>
#include <itkNrrdImageIO.h>

#include "common/pairs.hpp"
#include "complaints.hpp"
#include "toolkit/sdk/ops.hpp"

namespace volume_io {
namespace {

using itk::ImageIOBase;
using Component = itk::IOComponentEnum;

/// A file's ImageIO. The libraries behind NRRD and MetaImage keep global state, so only one of
/// their files is open at a time.
class Codec {
 public:
  explicit Codec(const fs::path& file) {
    static std::recursive_mutex mutex;
    const std::string suffix = common::lowercase(common::volume_suffix(file));
    if (suffix.empty()) {
      io_ = itk::GDCMImageIO::New();
    } else if (suffix.starts_with(".nii")) {
      io_ = itk::NiftiImageIO::New();
    } else {
      lock_ = std::unique_lock(mutex);
      io_ = suffix.starts_with(".m") ? ImageIOBase::Pointer(itk::MetaImageIO::New())
                                     : ImageIOBase::Pointer(itk::NrrdImageIO::New());
    }
    io_->SetFileName(file.string());
  }

  ImageIOBase& operator*() const { return *io_; }
  ImageIOBase* operator->() const { return io_.GetPointer(); }

  void select_all() const {
    itk::ImageIORegion region(io_->GetNumberOfDimensions());
    for (unsigned i = 0; i < io_->GetNumberOfDimensions(); ++i)
      region.SetSize(i, io_->GetDimensions(i));
    io_->SetIORegion(region);
  }

 private:
  std::unique_lock<std::recursive_mutex> lock_;
  ImageIOBase::Pointer io_;
};

/// On one line, without ITK's preamble of class and address.
std::string reason_of(const itk::ExceptionObject& error) {
  std::string text = error.GetDescription();
  if (const size_t end = text.find("): "); end != std::string::npos) text.erase(0, end + 3);
  std::ranges::replace(text, '\n', ' ');
  return std::string(common::trim(text));
}

common::Matrix world_of(const ImageIOBase& io) {
  const unsigned axes = std::min(3U, io.GetNumberOfDimensions());
  common::Matrix centers;
  for (unsigned j = 0; j < axes; ++j) {
    centers.rows[j][3] = io.GetOrigin(j);
    for (unsigned i = 0; i < axes; ++i)
      centers.rows[i][j] = io.GetDirection(j).at(i) * io.GetSpacing(j);
  }
  return centers * common::Matrix::translation({-0.5, -0.5, -0.5});
}

/// MetaIO does not fail on data that is cut short. So the last value is marked, and if two
/// different marks both survive a read, it was never written.
template <class T>
void read_into(ImageIOBase& io, std::span<T> values) {
  const std::span<std::byte> last = std::as_writable_bytes(values.last(1));
  std::array<bool, sizeof(T)> untouched{};
  untouched.fill(dynamic_cast<itk::MetaImageIO*>(&io) != nullptr);
  for (const std::byte mark : {std::byte{0xA5}, std::byte{0x5A}}) {
    std::ranges::fill(last, mark);
    io.Read(values.data());
    for (size_t i = 0; i < last.size(); ++i) untouched[i] = untouched[i] && last[i] == mark;
    if (std::ranges::count(untouched, true) == 0) return;
  }
  throw tk::BadInput(io.GetFileName(), ": its data is cut short; copy it again");
}

template <class T>
tk::Tensor read_as_stored(ImageIOBase& io, int64_t count) {
  const auto values = tk::Tensor::create<T>({count});
  read_into<T>(io, values);
  return values.tensor();
}

template <class T>
tk::Tensor read_as_float(ImageIOBase& io, int64_t count) {
  const auto values = tk::Tensor::create<float>({count});
  if constexpr (std::is_same_v<T, float>) {
    read_into<T>(io, values);
  } else {
    std::vector<T> stored(count);
    read_into<T>(io, stored);
    std::ranges::transform(stored, values.begin(),
                           [](T value) { return static_cast<float>(value); });
  }
  const auto is_bad = [](float value) { return !std::isfinite(value); };
  if (std::ranges::any_of(values, is_bad)) {
    tk::log(TK_WARNING, tk::concat(io.GetFileName(), ": values that are not finite are read as 0"));
    std::ranges::replace_if(values, is_bad, 0.0F);
  }
  return values.tensor();
}

tk::Tensor read_values(ImageIOBase& io, int64_t count) {
  switch (io.GetComponentType()) {
    case Component::UCHAR:
      return read_as_stored<uint8_t>(io, count);
    case Component::SHORT:
      return read_as_stored<int16_t>(io, count);
    case Component::CHAR:
      return read_as_float<int8_t>(io, count);
    case Component::USHORT:
      return read_as_float<uint16_t>(io, count);
    case Component::INT:
      return read_as_float<int32_t>(io, count);
    case Component::UINT:
      return read_as_float<uint32_t>(io, count);
    case Component::LONG:
    case Component::LONGLONG:
      return read_as_float<int64_t>(io, count);
    case Component::ULONG:
    case Component::ULONGLONG:
      return read_as_float<uint64_t>(io, count);
    case Component::FLOAT:
      return read_as_float<float>(io, count);
    case Component::DOUBLE:
      return read_as_float<double>(io, count);
    default:
      throw tk::BadInput(io.GetFileName(), ": its voxels are not plain numbers");
  }
}

}  // namespace

void silence_libraries() {
  itk::Object::GlobalWarningDisplayOff();
  gdcm::Trace::WarningOff();
  gdcm::Trace::ErrorOff();
}

void require_voxel_count(double count, const fs::path& file) {
  if (count < 1) throw tk::BadInput(file.string(), ": its header gives no voxels");
  if (count > 0x1p31) {
    throw tk::BadInput(file.string(), ": it has more than 2^31 voxels, counting every channel, ",
                       "which is the limit; crop or resample it");
  }
}

Volume read_volume(const fs::path& file) try {
  const Complaints complaints;
  const Codec io(file);
  io->ReadImageInformation();
  tk::Shape shape{1, 1, 1, 1, io->GetNumberOfComponents()};  // [later axes, z, y, x, components]
  double count = io->GetNumberOfComponents();
  for (unsigned i = 0; i < io->GetNumberOfDimensions(); ++i) {
    count *= static_cast<double>(io->GetDimensions(i));
    require_voxel_count(count, file);
    shape[i < 3 ? 3 - i : 0] *= static_cast<int64_t>(io->GetDimensions(i));
  }
  const common::Matrix to_world = world_of(*io);
  if (!std::isnormal(to_world.determinant()))
    throw tk::BadInput(file.string(), ": its header gives a spacing of 0, or axes that coincide");
  io.select_all();
  const tk::Tensor stored = reshape(read_values(*io, static_cast<int64_t>(count)), shape);
  // MetaIO carries on after data that it cannot unpack.
  if (dynamic_cast<itk::MetaImageIO*>(&*io) != nullptr && !complaints.first_line().empty()) {
    throw tk::BadInput(file.string(), ": it is damaged or cut short (", complaints.first_line(),
                       "); copy it again");
  }
  return {
      reshape(reshape(permute(stored, {0, 4, 1, 2, 3}), {-1}), {-1, shape[1], shape[2], shape[3]}),
      to_world};
} catch (const itk::ExceptionObject& error) {
  const std::string reason = reason_of(error);
  if (reason.find("bzip2") != std::string::npos) {
    throw tk::BadInput(
        file.string(),
        ": ITK cannot read bzip2 NRRD; convert it with: teem-unu save -f nrrd -e gzip "
        "-i FILE -o NEW.nrrd");
  }
  throw tk::BadInput(file.string(), ": it is damaged, cut short or not of this format (", reason,
                     ")");
}

void write_like(const fs::path& file, const tk::Tensor& labels, const fs::path& like) try {
  const Codec source(like);
  source->ReadImageInformation();
  const Codec io(file);
  const unsigned axes = std::min(3U, source->GetNumberOfDimensions());
  io->SetNumberOfDimensions(axes);
  for (unsigned i = 0; i < axes; ++i) {
    std::vector<double> direction = source->GetDirection(i);
    direction.resize(axes);
    io->SetDimensions(i, common::extent_of(labels)[i]);
    io->SetSpacing(i, source->GetSpacing(i));
    io->SetOrigin(i, source->GetOrigin(i));
    io->SetDirection(i, direction);
  }
  io->SetPixelType(itk::IOPixelEnum::SCALAR);
  io->SetNumberOfComponents(1);
  io->SetComponentType(labels.dtype() == TK_UINT8 ? Component::UCHAR : Component::USHORT);
  io->SetUseCompression(true);
  io.select_all();
  if (labels.dtype() == TK_UINT8) {
    io->Write(labels.values<uint8_t>().data());
  } else {
    io->Write(labels.values<uint16_t>().data());
  }
} catch (const itk::ExceptionObject& error) {
  throw tk::Error(TK_FAILED, tk::concat(file.string(), ": cannot write it: ", reason_of(error)));
}

}  // namespace volume_io
