#include "rtstruct_files.hpp"

#include <numeric>

#include "dicom_result.hpp"
#include "outlines.hpp"

namespace volume_io {
namespace {

using namespace common::dicom;

constexpr DicomResult::Kind kStructureSet{"RTSTRUCT", "1.2.840.10008.5.1.4.1.1.481.3"};
/// The class by which structure sets refer to a study.
constexpr const char* kDetachedStudyManagement = "1.2.840.10008.3.1.2.3.1";

NewItem referenced_frame_of_reference(const DicomResult& result) {
  const Item& scan = result.scan();
  NewItem series;
  series.set(kSeriesUid, scan.text(kSeriesUid)).set_items(kContourImages, result.instances());
  NewItem study;
  study.set(kReferencedSopClassUid, kDetachedStudyManagement)
      .set(kReferencedSopInstanceUid, scan.text(kStudyUid))
      .set_items(kRtReferencedSeries, {series});
  return NewItem()
      .set(kFrameOfReferenceUid, scan.text(kFrameOfReferenceUid))
      .set_items(kRtReferencedStudies, {study});
}

std::vector<NewItem> contours_of(const DicomResult& result, size_t id) {
  const ClassMap& classes = result.classes();
  std::vector<NewItem> contours;
  for (int64_t z = 0; z < classes.extent()[2]; ++z) {
    if (!classes.has(id, z)) continue;
    tk::throw_if_cancelled();
    const SourceSlice& slice = result.series().slices[z];
    for (const Outline& outline : outlines_of(classes.slice(id, z), classes.extent()[0])) {
      std::vector<double> coordinates;
      for (const auto& [x, y] : outline)
        std::ranges::copy(slice.centers({x, y, 0}), std::back_inserter(coordinates));
      contours.emplace_back()
          .set_items(kContourImages, {frame_reference(slice)})
          .set(kContourGeometricType, "CLOSED_PLANAR")
          .set_number(kNumberOfContourPoints, std::ssize(outline))
          .set_decimals(kContourData, coordinates);
    }
  }
  return contours;
}

/// Those that were found, since rt-utils fails on an ROI without contours; but a structure set must
/// have some.
std::vector<size_t> listed_classes(const ClassMap& classes, size_t count) {
  std::vector<size_t> all(count);
  std::iota(all.begin(), all.end(), 1);
  std::vector<size_t> found = all;
  std::erase_if(found, [&](size_t id) { return !classes.has(id); });
  return found.empty() ? all : found;
}

}  // namespace

RtstructFiles::RtstructFiles(const tk::Setup& setup)
    : folder_(setup.path), segments_(dicom_segments(setup.description)) {}

void RtstructFiles::write(const tk::Record& source, const tk::Record& prediction) const {
  DicomResult result(kStructureSet, source, prediction, segments_);
  std::vector<NewItem> rois;
  std::vector<NewItem> roi_contours;
  std::vector<NewItem> observations;
  for (const size_t id : listed_classes(result.classes(), segments_.size())) {
    const common::Segment& segment = segments_[id - 1];
    rois.emplace_back()
        .set_number(kRoiNumber, segment.value)
        .set(kReferencedFrameOfReferenceUid, result.scan().text(kFrameOfReferenceUid))
        .set(kRoiName, segment.name)
        .set(kRoiGenerationAlgorithm, "AUTOMATIC");
    const auto [red, green, blue] = class_color(id);
    roi_contours.emplace_back()
        .set_number(kReferencedRoiNumber, segment.value)
        .set(kRoiDisplayColor, tk::concat(+red, "\\", +green, "\\", +blue));
    if (const std::vector<NewItem> contours = contours_of(result, id); !contours.empty())
      roi_contours.back().set_items(kContours, contours);
    observations.emplace_back()
        .set_number(kObservationNumber, segment.value)
        .set_number(kReferencedRoiNumber, segment.value)
        .set(kRoiInterpretedType, "")
        .set(kRoiInterpreter, "");
  }
  result.set_date_and_time(kStructureSetDate, kStructureSetTime);
  result.root()
      .set(kOperatorsName, "")
      .set(kStructureSetLabel, "toolkit")
      .set(kApprovalStatus, "UNAPPROVED")
      .set_items(kReferencedFramesOfReference, {referenced_frame_of_reference(result)})
      .set_items(kStructureSetRois, rois)
      .set_items(kRoiContours, roi_contours)
      .set_items(kRoiObservations, observations);
  // With explicit types, a contour's text could have no more than 64 KiB.
  result.write(folder_ / (source.text("stem") + ".rtstruct.dcm"),
               gdcm::TransferSyntax::ImplicitVRLittleEndian);
}

}  // namespace volume_io
