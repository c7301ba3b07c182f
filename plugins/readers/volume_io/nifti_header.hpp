// The geometry in a NIfTI header. Both versions are held as version 2, which loses nothing.
#pragma once

#include <nifti2_io.h>

#include "volume.hpp"

namespace volume_io {

/// Between the versions too. The free texts, which may name a patient, are not copied.
template <class From, class To>
void copy_geometry(const From& from, To& to) {
  using Real = decltype(to.quatern_b);
  to.xyzt_units = static_cast<decltype(to.xyzt_units)>(XYZT_TO_SPACE(from.xyzt_units));
  to.qform_code = static_cast<decltype(to.qform_code)>(from.qform_code);
  to.sform_code = static_cast<decltype(to.sform_code)>(from.sform_code);
  to.quatern_b = static_cast<Real>(from.quatern_b);
  to.quatern_c = static_cast<Real>(from.quatern_c);
  to.quatern_d = static_cast<Real>(from.quatern_d);
  to.qoffset_x = static_cast<Real>(from.qoffset_x);
  to.qoffset_y = static_cast<Real>(from.qoffset_y);
  to.qoffset_z = static_cast<Real>(from.qoffset_z);
  for (size_t i = 0; i < 4; ++i) {
    to.pixdim[i] = static_cast<Real>(from.pixdim[i]);
    to.srow_x[i] = static_cast<Real>(from.srow_x[i]);
    to.srow_y[i] = static_cast<Real>(from.srow_y[i]);
    to.srow_z[i] = static_cast<Real>(from.srow_z[i]);
  }
}

/// Sets "to_world" by the sform, or else the qform, and "to_scanner" by a qform that differs.
void place(Volume& volume, const nifti_2_header& header, const fs::path& file);

/// With an sform, and with a qform unless the grid is sheared, which none can hold.
nifti_2_header header_on(const common::Matrix& to_world);

}  // namespace volume_io
