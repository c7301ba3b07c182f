#include "nifti_header.hpp"

namespace volume_io {
namespace {

using common::Matrix;
using common::Point;

/// Well above the rounding of a float, and too little to move a voxel.
constexpr double kRounding = 1e-4;

/// NIfTI counts towards the right and the front, and "to_world" the other way.
Matrix between_lps_and_ras() { return Matrix::scaling({-1, -1, 1}); }

bool is_near(double a, double b) { return std::abs(a - b) <= kRounding * std::abs(b); }

Point pixdim_of(const nifti_2_header& header) {
  Point spacing{};
  for (size_t i = 0; i < 3; ++i)
    spacing[i] = std::isnormal(header.pixdim[i + 1]) ? std::abs(header.pixdim[i + 1]) : 1;
  return spacing;
}

Matrix qform_of(const nifti_2_header& h) {
  const auto [x, y, z] = pixdim_of(h);
  const nifti_dmat44 form =
      nifti_quatern_to_dmat44(h.quatern_b, h.quatern_c, h.quatern_d, h.qoffset_x, h.qoffset_y,
                              h.qoffset_z, x, y, z, h.pixdim[0] < 0 ? -1 : 1);
  Matrix matrix;
  for (size_t i = 0; i < 3; ++i) std::copy_n(form.m[i], 4, matrix.rows[i].begin());
  return matrix;
}

Matrix sform_of(const nifti_2_header& header) {
  Matrix form;
  for (size_t j = 0; j < 4; ++j)
    set_column(form, j, {header.srow_x[j], header.srow_y[j], header.srow_z[j]});
  const Point pixdim = pixdim_of(header);
  const Point lengths = form.spacing();
  // Some programs store directions alone, and leave the spacing to pixdim.
  const bool is_unit =
      std::ranges::all_of(lengths, [](double x) { return std::abs(x - 1) < 1e-3; });
  for (size_t j = 0; j < 3; ++j) {
    if (is_unit || is_near(lengths[j], pixdim[j]))
      set_column(form, j, normalized(column_of(form, j)), pixdim[j]);
  }
  if (lengths[2] == 0 && (header.dim[0] < 3 || header.dim[3] == 1))
    set_column(form, 2, normalized(cross(column_of(form, 0), column_of(form, 1))), pixdim[2]);
  return form;
}

bool is_invertible(const Matrix& matrix) { return std::isnormal(matrix.determinant()); }

bool are_alike(const Matrix& a, const Matrix& b) {
  return std::ranges::equal(a.rows, b.rows, [](const auto& first, const auto& second) {
    return std::ranges::equal(first, second,
                              [](double x, double y) { return std::abs(x - y) < kRounding; });
  });
}

}  // namespace

void place(Volume& volume, const nifti_2_header& header, const fs::path& file) {
  const int units = XYZT_TO_SPACE(header.xyzt_units);
  const double mm = units == NIFTI_UNITS_METER ? 1e3 : units == NIFTI_UNITS_MICRON ? 1e-3 : 1;
  const auto world = [&](const Matrix& form) {
    return world_from_centers(Matrix::scaling({mm, mm, mm}) * between_lps_and_ras() * form, file);
  };
  const Matrix sform = sform_of(header);
  const Matrix qform = qform_of(header);
  const bool has_qform = header.qform_code > 0;
  if (header.sform_code > 0 && (is_invertible(sform) || !has_qform)) {
    volume.to_world = world(sform);
    if (has_qform && is_invertible(qform) && !are_alike(sform, qform))
      volume.to_scanner = world(qform);
  } else {
    // A file without a form has no orientation. ITK takes it for LPS, as its labels will be.
    volume.to_world =
        world(has_qform ? qform : between_lps_and_ras() * Matrix::scaling(pixdim_of(header)));
  }
}

nifti_2_header header_on(const Matrix& to_world) {
  const Matrix to_ras = between_lps_and_ras() * to_world * Matrix::translation({0.5, 0.5, 0.5});
  nifti_dmat44 form{};
  bool is_sheared = false;
  for (size_t i = 0; i < 3; ++i) {
    std::ranges::copy(to_ras.rows[i], form.m[i]);
    const double cosine =
        dot(normalized(column_of(to_ras, i)), normalized(column_of(to_ras, (i + 1) % 3)));
    is_sheared = is_sheared || std::abs(cosine) > kRounding;
  }
  nifti_2_header h{};
  h.dim[0] = 3;
  h.xyzt_units = NIFTI_UNITS_MM;
  h.sform_code = NIFTI_XFORM_SCANNER_ANAT;
  h.qform_code = is_sheared ? NIFTI_XFORM_UNKNOWN : NIFTI_XFORM_SCANNER_ANAT;
  std::copy_n(form.m[0], 4, h.srow_x);
  std::copy_n(form.m[1], 4, h.srow_y);
  std::copy_n(form.m[2], 4, h.srow_z);
  nifti_dmat44_to_quatern(form, &h.quatern_b, &h.quatern_c, &h.quatern_d, &h.qoffset_x,
                          &h.qoffset_y, &h.qoffset_z, &h.pixdim[1], &h.pixdim[2], &h.pixdim[3],
                          &h.pixdim[0]);
  return h;
}

}  // namespace volume_io
