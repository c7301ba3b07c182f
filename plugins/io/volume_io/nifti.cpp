#include "nifti.hpp"

#include <cstring>
#include <memory>

#include <nifti1_io.h>
#include <zlib.h>

#include "itk_files.hpp"

namespace volume_io {
namespace {

constexpr int kHeaderBytes = sizeof(nifti_1_header);
constexpr int kNifti2HeaderBytes = 540;

struct CloseZipped {
  void operator()(gzFile file) const { gzclose(file); }
};
/// zlib reads plain files too.
using Zipped = std::unique_ptr<gzFile_s, CloseZipped>;

nifti_1_header read_header(const Zipped& stream, const fs::path& file) {
  nifti_1_header header{};
  const bool whole = stream && gzread(stream.get(), &header, kHeaderBytes) == kHeaderBytes;
  const auto is_sized = [&](uint32_t bytes) {
    const auto stored = static_cast<uint32_t>(header.sizeof_hdr);
    return stored == bytes || __builtin_bswap32(stored) == bytes;
  };
  if (is_sized(kNifti2HeaderBytes)) {
    throw tk::BadInput(file.string(),
                       ": ITK cannot read NIfTI-2; convert it to NIfTI-1, as with nibabel's "
                       "nib-convert --image-type Nifti1Image FILE NEW.nii.gz");
  }
  if (!whole || !is_sized(kHeaderBytes))
    throw tk::BadInput(file.string(), ": it is not a NIfTI file, or it is cut short");
  if (header.sizeof_hdr != kHeaderBytes) swap_nifti_header(&header, 1);
  return header;
}

/// `header` needs only its geometry.
void write_with(const fs::path& file, const tk::Tensor& labels, nifti_1_header header) {
  const bool narrow = labels.dtype() == TK_UINT8;
  header.sizeof_hdr = kHeaderBytes;
  for (size_t i = 1; i < 8; ++i)
    header.dim[i] = static_cast<int16_t>(i <= 3 ? common::extent_of(labels)[i - 1] : 1);
  header.datatype = narrow ? NIFTI_TYPE_UINT8 : NIFTI_TYPE_UINT16;
  header.bitpix = narrow ? 8 : 16;
  header.vox_offset = kHeaderBytes + sizeof(nifti1_extender);
  header.scl_slope = 1;
  std::memcpy(header.magic, "n+1", sizeof(header.magic));

  Zipped stream(gzopen(file.c_str(), common::lowercase(file).ends_with(".gz") ? "wb" : "wbT"));
  const auto put = [&](std::span<const std::byte> bytes) {
    return gzfwrite(bytes.data(), 1, bytes.size(), stream.get()) == bytes.size();
  };
  const nifti1_extender none{};
  const bool written = stream && put(std::as_bytes(std::span(&header, 1))) &&
                       put(std::as_bytes(std::span(&none, 1))) &&
                       (narrow ? put(std::as_bytes(labels.values<uint8_t>()))
                               : put(std::as_bytes(labels.values<uint16_t>())));
  if (!written || gzclose(stream.release()) != Z_OK) {
    throw tk::Error(
        TK_FAILED,
        tk::concat(file.string(), ": cannot write it: ", std::generic_category().message(errno)));
  }
}

}  // namespace

void require_whole_nifti(const fs::path& file) {
  const Zipped stream(gzopen(file.c_str(), "rb"));
  const nifti_1_header header = read_header(stream, file);
  double count = 1;
  for (int i = 1; i <= std::min<int>(header.dim[0], 7); ++i) count *= header.dim[i];
  require_voxel_count(count, file);
  const double needed = count * header.bitpix / 8 + header.vox_offset;

  auto found = static_cast<double>(fs::file_size(file));
  int status = Z_OK;
  if (gzdirect(stream.get()) == 0) {
    std::vector<char> buffer(1 << 18);
    found = kHeaderBytes;
    for (int count = 0; (count = gzread(stream.get(), buffer.data(), buffer.size())) > 0;)
      found += count;
    gzerror(stream.get(), &status);
  }
  if (found < needed || status != Z_OK)
    throw tk::BadInput(file.string(), ": it is cut short or damaged; copy it again");
}

void write_nifti(const fs::path& file, const tk::Tensor& labels, const fs::path& like) {
  const nifti_1_header source = read_header(Zipped(gzopen(like.c_str(), "rb")), like);
  nifti_1_header header{};
  header.dim[0] = std::min<int16_t>(source.dim[0], 3);
  header.xyzt_units = XYZT_TO_SPACE(source.xyzt_units);
  std::copy_n(source.pixdim, 4, header.pixdim);
  // Both forms lie between these members. The free texts, which may name a patient, do not.
  constexpr size_t kFirst = offsetof(nifti_1_header, qform_code);
  std::memcpy(reinterpret_cast<char*>(&header) + kFirst,
              reinterpret_cast<const char*>(&source) + kFirst,
              offsetof(nifti_1_header, intent_name) - kFirst);
  write_with(file, labels, header);
}

void write_nifti(const fs::path& file, const tk::Tensor& labels, const common::Matrix& to_world) {
  using common::Matrix;
  // NIfTI counts from voxel centres, and towards the right and the front.
  const Matrix to_ras =
      Matrix::scaling({-1, -1, 1}) * to_world * Matrix::translation({0.5, 0.5, 0.5});
  mat44 matrix{};
  for (size_t i = 0; i < 3; ++i) {
    for (size_t j = 0; j < 4; ++j) matrix.m[i][j] = static_cast<float>(to_ras.rows[i][j]);
  }
  nifti_1_header h{};
  h.dim[0] = 3;
  h.xyzt_units = NIFTI_UNITS_MM;
  h.qform_code = h.sform_code = NIFTI_XFORM_SCANNER_ANAT;
  std::copy_n(matrix.m[0], 4, h.srow_x);
  std::copy_n(matrix.m[1], 4, h.srow_y);
  std::copy_n(matrix.m[2], 4, h.srow_z);
  nifti_mat44_to_quatern(matrix, &h.quatern_b, &h.quatern_c, &h.quatern_d, &h.qoffset_x,
                         &h.qoffset_y, &h.qoffset_z, &h.pixdim[1], &h.pixdim[2], &h.pixdim[3],
                         &h.pixdim[0]);
  write_with(file, labels, h);
}

}  // namespace volume_io
