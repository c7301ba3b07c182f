#include "nifti.hpp"

#include <cstring>
#include <memory>

#include <zlib.h>

#include "nifti_header.hpp"
#include "stored_data.hpp"

namespace volume_io {
namespace {

struct CloseZipped {
  void operator()(gzFile file) const { gzclose(file); }
};
/// zlib reads plain files too.
using Zipped = std::unique_ptr<gzFile_s, CloseZipped>;

template <class Header>
constexpr int kVersion = std::is_same_v<Header, nifti_1_header> ? 1 : 2;

class NiftiFile {
 public:
  explicit NiftiFile(const fs::path& file) : file_(file), stream_(gzopen(file.c_str(), "rb")) {
    if (!stream_)
      throw tk::BadInput(file.string(),
                         ": cannot read it: ", std::generic_category().message(errno));
    if (!read_header<nifti_1_header>() && !read_header<nifti_2_header>())
      throw tk::BadInput(file.string(), ": it is not a NIfTI file, or it is cut short");
  }

  /// Its sizeof_hdr is that of the file's version.
  const nifti_2_header& header() const { return header_; }

  tk::Tensor read_voxels() const {
    switch (header_.datatype) {
      case NIFTI_TYPE_UINT8:
        return read_as<uint8_t>();
      case NIFTI_TYPE_RGB24:
        return read_as<uint8_t>(3);
      case NIFTI_TYPE_RGBA32:
        return read_as<uint8_t>(4);
      case NIFTI_TYPE_INT8:
        return read_as<int8_t>();
      case NIFTI_TYPE_INT16:
        return read_as<int16_t>();
      case NIFTI_TYPE_UINT16:
        return read_as<uint16_t>();
      case NIFTI_TYPE_INT32:
        return read_as<int32_t>();
      case NIFTI_TYPE_UINT32:
        return read_as<uint32_t>();
      case NIFTI_TYPE_INT64:
        return read_as<int64_t>();
      case NIFTI_TYPE_UINT64:
        return read_as<uint64_t>();
      case NIFTI_TYPE_FLOAT32:
        return read_as<float>();
      case NIFTI_TYPE_COMPLEX64:
        return read_as<float>(2);
      case NIFTI_TYPE_FLOAT64:
        return read_as<double>();
      case NIFTI_TYPE_COMPLEX128:
        return read_as<double>(2);
      default:
        throw tk::BadInput(file_.string(), ": its voxels are not plain numbers");
    }
  }

 private:
  template <class Header>
  bool read_header() {
    constexpr uint32_t kBytes = sizeof(Header);
    Header stored{};
    if (gzrewind(stream_.get()) != 0 || gzfread(&stored, kBytes, 1, stream_.get()) != 1)
      return false;
    is_swapped_ = __builtin_bswap32(stored.sizeof_hdr) == kBytes;
    if (is_swapped_) swap_nifti_header(&stored, kVersion<Header>);
    // Without the plus, the voxels are in another file.
    if (stored.sizeof_hdr != kBytes || stored.magic[1] != '+' || stored.dim[0] < 1 ||
        stored.dim[0] > 7 || !(static_cast<double>(stored.vox_offset) < 0x1p62)) {
      return false;
    }
    copy_geometry(stored, header_);
    for (size_t i = 0; i < 8; ++i) header_.dim[i] = stored.dim[i];
    header_.sizeof_hdr = kBytes;
    header_.datatype = stored.datatype;
    header_.vox_offset =
        std::llround(std::max<double>(static_cast<double>(stored.vox_offset), kBytes + 4));
    if (std::isnormal(stored.scl_slope))
      rescale_ = {stored.scl_slope, std::isfinite(stored.scl_inter) ? stored.scl_inter : 0};
    return true;
  }

  template <class T>
  tk::Tensor read_as(int64_t components = 1) const {
    tk::Shape shape{1, 1, 1, 1, components};
    auto count = static_cast<double>(components);
    for (int64_t i = 0; i < header_.dim[0]; ++i) {
      // Some programs give 0 for the axes that they do not use.
      const int64_t size = i > 0 && header_.dim[i + 1] == 0 ? 1 : header_.dim[i + 1];
      count *= static_cast<double>(size);
      require_voxel_count(count, file_);
      shape[i < 3 ? 3 - i : 0] *= size;
    }
    const StoredData data{
        {{file_}},
        gzdirect(stream_.get()) != 0 ? StoredData::Encoding::kRaw : StoredData::Encoding::kDeflated,
        header_.vox_offset};
    data.require_whole(file_, count, sizeof(T));

    const auto fill = [&](std::span<T> values) {
      if (gzseek(stream_.get(), header_.vox_offset, SEEK_SET) < 0 ||
          gzfread(values.data(), sizeof(T), values.size(), stream_.get()) != values.size()) {
        throw tk::BadInput(file_.string(), ": it is cut short or damaged; copy it again");
      }
      if (is_swapped_ && sizeof(T) > 1)
        nifti_swap_Nbytes(std::ssize(values), sizeof(T), values.data());
    };
    const bool is_color = components > 2;
    return channels_first(
        read_values<T>(file_, std::llround(count), is_color ? Rescale() : rescale_, fill), shape);
  }

  fs::path file_;
  Zipped stream_;
  nifti_2_header header_{};
  bool is_swapped_ = false;
  Rescale rescale_;
};

template <class Header>
void write_as(const fs::path& file, const tk::Tensor& labels, const nifti_2_header& geometry) {
  using Size = std::remove_extent_t<decltype(Header::dim)>;
  const bool narrow = labels.dtype() == TK_UINT8;
  const bool is_float = labels.dtype() == TK_FLOAT32;
  Header header{};
  copy_geometry(geometry, header);
  header.sizeof_hdr = sizeof(Header);
  header.dim[0] = static_cast<Size>(std::min<int64_t>(geometry.dim[0], 3));
  for (size_t i = 1; i < 8; ++i)
    header.dim[i] = static_cast<Size>(i <= 3 ? common::extent_of(labels)[i - 1] : 1);
  if (labels.size(0) > 1) {
    header.dim[0] = 4;
    header.dim[4] = static_cast<Size>(labels.size(0));
    header.pixdim[4] = 1;
  }
  header.datatype = narrow ? NIFTI_TYPE_UINT8 : is_float ? NIFTI_TYPE_FLOAT32 : NIFTI_TYPE_UINT16;
  header.bitpix = narrow ? 8 : is_float ? 32 : 16;
  header.vox_offset = sizeof(Header) + sizeof(nifti1_extender);
  header.scl_slope = 1;
  std::memcpy(header.magic, kVersion<Header> == 1 ? "n+1\0\0\0\0\0" : "n+2\0\r\n\032\n",
              sizeof(header.magic));

  Zipped stream(gzopen(file.c_str(), common::lowercase(file).ends_with(".gz") ? "wb" : "wbT"));
  const auto put = [&](std::span<const std::byte> bytes) {
    return gzfwrite(bytes.data(), 1, bytes.size(), stream.get()) == bytes.size();
  };
  const nifti1_extender none{};
  const bool written = stream && put(std::as_bytes(std::span(&header, 1))) &&
                       put(std::as_bytes(std::span(&none, 1))) &&
                       (narrow     ? put(std::as_bytes(labels.values<uint8_t>()))
                        : is_float ? put(std::as_bytes(labels.values<float>()))
                                   : put(std::as_bytes(labels.values<uint16_t>())));
  if (!written || gzclose(stream.release()) != Z_OK)
    throw std::system_error(errno, std::generic_category());
}

void write_with(const fs::path& file, const tk::Tensor& labels, const nifti_2_header& geometry) {
  if (geometry.sizeof_hdr == sizeof(nifti_2_header) ||
      std::ranges::max(labels.shape()) > INT16_MAX) {
    write_as<nifti_2_header>(file, labels, geometry);
  } else {
    write_as<nifti_1_header>(file, labels, geometry);
  }
}

}  // namespace

Volume read_nifti(const fs::path& file) {
  const NiftiFile nifti(file);
  Volume volume;
  place(volume, nifti.header(), file);
  volume.voxels = nifti.read_voxels();
  return volume;
}

void write_nifti(const fs::path& file, const tk::Tensor& labels, const fs::path& like) {
  write_with(file, labels, NiftiFile(like).header());
}

void write_nifti(const fs::path& file, const tk::Tensor& labels, const common::Matrix& to_world) {
  write_with(file, labels, header_on(to_world));
}

}  // namespace volume_io
