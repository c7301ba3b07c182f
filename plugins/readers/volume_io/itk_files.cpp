#include "itk_files.hpp"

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
#include <itkMetaDataObject.h>
#include <itkMetaImageIO.h>
#include <itkNrrdImageIO.h>

#include "common/files/pairs.hpp"
#include "meta_header.hpp"
#include "nrrd_header.hpp"

namespace volume_io {
namespace {

using itk::ImageIOBase;
using Component = itk::IOComponentEnum;

enum class Format : uint8_t { kNrrd, kMetaImage, kDicom };

Format format_of(const fs::path& file) {
  const bool is_meta = common::lowercase(common::volume_suffix(file)).starts_with(".m");
  return is_meta ? Format::kMetaImage : Format::kNrrd;
}

/// A file's ImageIO. The libraries behind NRRD and MetaImage keep global state, so only one of
/// their files is open at a time.
class Codec {
 public:
  Codec(const fs::path& file, Format format) : format_(format) {
    static std::recursive_mutex mutex;
    if (format == Format::kDicom) {
      io_ = itk::GDCMImageIO::New();
    } else {
      lock_ = std::unique_lock(mutex);
      io_ = format == Format::kNrrd ? ImageIOBase::Pointer(itk::NrrdImageIO::New())
                                    : ImageIOBase::Pointer(itk::MetaImageIO::New());
    }
    io_->SetFileName(file.string());
  }

  ImageIOBase& operator*() const { return *io_; }
  ImageIOBase* operator->() const { return io_.GetPointer(); }

  /// Returns where the voxels are; nowhere for DICOM, whose reader has checked them.
  StoredData read_header() const {
    const fs::path file = io_->GetFileName();
    if (format_ != Format::kNrrd) {
      StoredData data = format_ == Format::kDicom ? StoredData() : meta_image_data(file);
      io_->ReadImageInformation();
      return data;
    }
    const NrrdHeader header(file);
    io_->ReadImageInformation();
    if (header.centers && io_->GetNumberOfDimensions() == 3) place_at(*header.centers);
    return header.data;
  }

  void select_all() const {
    itk::ImageIORegion region(io_->GetNumberOfDimensions());
    for (unsigned i = 0; i < io_->GetNumberOfDimensions(); ++i)
      region.SetSize(i, io_->GetDimensions(i));
    io_->SetIORegion(region);
  }

 private:
  void place_at(const common::Matrix& centers) const {
    for (unsigned i = 0; i < 3; ++i) {
      const common::Point along = normalized(column_of(centers, i));
      io_->SetDirection(i, std::vector(along.begin(), along.end()));
      io_->SetOrigin(i, centers.rows[i][3]);
    }
  }

  Format format_;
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

[[noreturn]] void refuse(const fs::path& file, const itk::ExceptionObject& error) {
  throw tk::BadInput(file.string(), ": it is damaged, cut short or not of this format (",
                     reason_of(error), ")");
}

common::Matrix world_of(const ImageIOBase& io) {
  const unsigned axes = std::min(3U, io.GetNumberOfDimensions());
  common::Matrix centers;
  for (unsigned j = 0; j < axes; ++j) {
    centers.rows[j][3] = io.GetOrigin(j);
    for (unsigned i = 0; i < axes; ++i)
      centers.rows[i][j] = io.GetDirection(j).at(i) * io.GetSpacing(j);
  }
  return world_from_centers(centers, io.GetFileName());
}

std::string segment_key(size_t index, const char* name) {
  return tk::concat("Segment", index, "_", name);
}

std::vector<common::Segment> segments_in(const ImageIOBase& io) {
  std::vector<common::Segment> segments;
  for (int64_t i = 0;; ++i) {
    const auto text = [&](const char* name) {
      std::string value;
      itk::ExposeMetaData(io.GetMetaDataDictionary(), segment_key(i, name), value);
      return std::string(common::trim(value));
    };
    if (text("Name").empty() && text("ID").empty()) return segments;
    // Before Slicer 4.11, each segment had a layer of its own, and no value.
    const std::optional<int64_t> value = common::parse_id(text("LabelValue"));
    segments.push_back(
        {text("Name"), common::parse_id(text("Layer")).value_or(value ? 0 : i), value.value_or(1)});
  }
}

void add_segments(ImageIOBase& io, const std::vector<common::Segment>& segments) {
  for (size_t i = 0; i < segments.size(); ++i) {
    const auto set = [&](const char* name, const std::string& value) {
      itk::EncapsulateMetaData(io.GetMetaDataDictionary(), segment_key(i, name), value);
    };
    set("ID", tk::concat("Segment_", i + 1));
    set("Name", segments[i].name);
    set("Layer", std::to_string(segments[i].layer));
    set("LabelValue", std::to_string(segments[i].value));
  }
}

/// MetaIO does not fail on a list of files that is too short. So the last value is marked, and if
/// two different marks both survive a read, it was never written.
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
tk::Tensor read_as(ImageIOBase& io, int64_t count) {
  return read_values<T>(io.GetFileName(), count, {},
                        [&](std::span<T> values) { read_into(io, values); });
}

tk::Tensor read_any_type(ImageIOBase& io, int64_t count) {
  switch (io.GetComponentType()) {
    case Component::UCHAR:
      return read_as<uint8_t>(io, count);
    case Component::SHORT:
      return read_as<int16_t>(io, count);
    case Component::CHAR:
      return read_as<int8_t>(io, count);
    case Component::USHORT:
      return read_as<uint16_t>(io, count);
    case Component::INT:
      return read_as<int32_t>(io, count);
    case Component::UINT:
      return read_as<uint32_t>(io, count);
    case Component::LONG:
    case Component::LONGLONG:
      return read_as<int64_t>(io, count);
    case Component::ULONG:
    case Component::ULONGLONG:
      return read_as<uint64_t>(io, count);
    case Component::FLOAT:
      return read_as<float>(io, count);
    case Component::DOUBLE:
      return read_as<double>(io, count);
    default:
      throw tk::BadInput(io.GetFileName(), ": its voxels are not plain numbers");
  }
}

tk::Tensor read_voxels(const Codec& io, const fs::path& file) {
  const StoredData data = io.read_header();
  tk::Shape shape{1, 1, 1, 1, io->GetNumberOfComponents()};
  double count = io->GetNumberOfComponents();
  for (unsigned i = 0; i < io->GetNumberOfDimensions(); ++i) {
    count *= static_cast<double>(io->GetDimensions(i));
    require_voxel_count(count, file);
    shape[i < 3 ? 3 - i : 0] *= static_cast<int64_t>(io->GetDimensions(i));
  }
  data.require_whole(file, count, io->GetComponentSize());
  io.select_all();
  return channels_first(read_any_type(*io, static_cast<int64_t>(count)), shape);
}

/// Neither library notices a write that fails.
bool reads_back(const fs::path& file, const std::vector<common::Segment>& segments) try {
  const std::string suffix = common::lowercase(common::volume_suffix(file));
  if ((suffix == ".nhdr" || suffix == ".mhd") && !common::read_bytes(file).ends_with('\n'))
    return false;
  const Codec io(file, format_of(file));
  const StoredData data = io.read_header();
  data.require_whole(file, static_cast<double>(io->GetImageSizeInPixels()), io->GetComponentSize());
  return format_of(file) != Format::kNrrd ||
         segments_text(segments_in(*io)) == segments_text(segments);
} catch (const tk::BadInput&) {
  return false;
}

}  // namespace

void silence_libraries() {
  itk::Object::GlobalWarningDisplayOff();
  gdcm::Trace::WarningOff();
  gdcm::Trace::ErrorOff();
}

Volume read_volume(const fs::path& file) try {
  const Codec io(file, format_of(file));
  const tk::Tensor voxels = read_voxels(io, file);
  return {.voxels = voxels, .to_world = world_of(*io), .segments = segments_in(*io)};
} catch (const itk::ExceptionObject& error) {
  refuse(file, error);
}

DicomPixels read_dicom_pixels(const fs::path& file) try {
  const Codec io(file, Format::kDicom);
  const tk::Tensor voxels = read_voxels(io, file);
  const auto& dicom = dynamic_cast<const itk::GDCMImageIO&>(*io);
  return {voxels,
          {io->GetSpacing(0), io->GetSpacing(1), io->GetSpacing(2)},
          {dicom.GetRescaleSlope(), dicom.GetRescaleIntercept()}};
} catch (const itk::ExceptionObject& error) {
  refuse(file, error);
}

void write_like(const fs::path& file, const tk::Tensor& labels, const fs::path& like,
                const std::vector<common::Segment>& segments) {
  int cause = 0;
  try {
    const Codec source(like, format_of(like));
    source.read_header();
    const Codec io(file, format_of(file));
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
    if (format_of(file) == Format::kNrrd) add_segments(*io, segments);
    io.select_all();
    errno = 0;
    if (labels.dtype() == TK_UINT8) {
      io->Write(labels.values<uint8_t>().data());
    } else {
      io->Write(labels.values<uint16_t>().data());
    }
    cause = errno;
    if (reads_back(file, segments)) return;
  } catch (const itk::ExceptionObject&) {
    if (cause == 0) cause = errno;
  }
  throw std::system_error(cause != 0 ? cause : EIO, std::generic_category());
}

}  // namespace volume_io
