#include "common/files/pairs.hpp"
#include "dicom.hpp"
#include "itk_files.hpp"
#include "label_files.hpp"
#include "nifti.hpp"
#include "patient.hpp"
#include "probability_files.hpp"
#include "rtstruct_files.hpp"
#include "seg_files.hpp"
#include "slicer_files.hpp"
#include "toolkit/sdk.hpp"

namespace volume_io {
namespace {

fs::path file_of(const tk::Source& source) {
  if (source.bytes.data() != nullptr)
    throw tk::BadInput(source.path, ": volumes are read from files, not from memory");
  if (!fs::exists(source.path)) throw tk::BadInput(source.path, ": no such file");
  return source.path;
}

tk::Record record_of(const Volume& volume) {
  tk::Record record;
  record.set("image", volume.voxels, TK_ROLE_IMAGE, TK_BATCH_STACK);
  record.set("to_world", volume.to_world.tensor());
  if (volume.to_scanner) record.set("to_scanner", volume.to_scanner->tensor());
  if (!volume.segments.empty()) record.set_text("segments", segments_text(volume.segments));
  return record;
}

struct VolumeReader {
  VolumeReader() { silence_libraries(); }

  void read(const tk::Source& source, const tk::Sink& emit) const {
    const fs::path file = file_of(source);
    const bool is_nifti = common::lowercase(common::volume_suffix(file)).starts_with(".nii");
    emit(record_of(is_nifti ? read_nifti(file) : read_volume(file)));
  }
};

struct DicomReader {
  bool only_group;

  explicit DicomReader(const tk::Setup& setup)
      : only_group(setup.options["only_group"].as<bool>()) {
    silence_libraries();
  }

  void read(const tk::Source& source, const tk::Sink& emit) const {
    if (only_group) {
      tk::Record record;
      record.set_text("group", patient_key(file_of(source)));
      emit(record);
      return;
    }
    const Series series = read_dicom(file_of(source));
    tk::Record record = record_of(series.volume);
    record.set_text("modality", series.modality);
    emit(record);
  }
};

}  // namespace
}  // namespace volume_io

TK_PLUGIN(tk::reader<volume_io::VolumeReader>("volume_reader"),
          tk::reader<volume_io::DicomReader>("dicom_reader"),
          tk::writer<volume_io::LabelFiles>("label_files"),
          tk::writer<volume_io::RtstructFiles>("rtstruct"), tk::writer<volume_io::SegFiles>("seg"),
          tk::writer<volume_io::SlicerFiles>("slicer"),
          tk::writer<volume_io::ProbabilityFiles>("probabilities"))
