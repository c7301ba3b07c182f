#include "seg_files.hpp"

#include <opencv2/imgproc.hpp>

#include "dicom_result.hpp"

namespace volume_io {
namespace {

using namespace common::dicom;

constexpr DicomResult::Kind kSegmentation{"SEG", "1.2.840.10008.5.1.4.1.1.66.4"};

struct SegFrame {
  size_t id;
  int64_t z;
};

std::vector<NewItem> coded(const char* value, const char* scheme, const char* meaning) {
  return {NewItem().set(kCodeValue, value).set(kCodingScheme, scheme).set(kCodeMeaning, meaning)};
}

NewItem segment_item(size_t id, const std::string& name) {
  std::array rgb = class_color(id);
  cv::Mat lab;
  cv::cvtColor(cv::Mat(1, 1, CV_8UC3, rgb.data()), lab, cv::COLOR_RGB2Lab);
  // OpenCV scales the three as DICOM does, but to 8 bits.
  const auto wide = [&](size_t i) { return static_cast<uint16_t>(lab.data[i] * 257); };
  // A class's name does not tell its anatomy, and this is the code that holds for any.
  const std::vector<NewItem> tissue = coded("85756007", "SCT", "Tissue");
  return NewItem()
      .set_number(kSegmentNumber, static_cast<int64_t>(id))
      .set(kSegmentLabel, name)
      .set(kSegmentAlgorithmType, "AUTOMATIC")
      .set(kSegmentAlgorithmName, "toolkit")
      .set_binary(kRecommendedDisplayCieLab, {wide(0), wide(1), wide(2)})
      .set_items(kSegmentedPropertyCategoryCode, tissue)
      .set_items(kSegmentedPropertyTypeCode, tissue);
}

/// Those that are not empty; but an object must have one.
std::vector<SegFrame> frames_of(const ClassMap& classes, size_t count) {
  std::vector<SegFrame> frames;
  for (size_t id = 1; id <= count; ++id) {
    for (int64_t z = 0; z < classes.extent()[2]; ++z) {
      if (classes.has(id, z)) frames.push_back({id, z});
    }
  }
  if (frames.empty()) frames.push_back({1, 0});
  return frames;
}

/// Frames are told apart by their segment, and then by their position.
void add_dimensions(NewItem& root, const SourceSeries& series,
                    const std::vector<SegFrame>& frames) {
  std::string indexed;
  for (const auto& [id, z] : frames)
    indexed += tk::concat(id, " ", z, " ", series.slices[z].instance, "\n");
  const std::string uid = uid_of(indexed);
  const auto dimension = [&](Tag index, Tag group) {
    return NewItem()
        .set(kDimensionOrganizationUid, uid)
        .set_binary(kDimensionIndexPointer, {index.group, index.element})
        .set_binary(kFunctionalGroupPointer, {group.group, group.element});
  };
  root.set_items(kDimensionOrganizations, {NewItem().set(kDimensionOrganizationUid, uid)})
      .set_items(kDimensionIndices,
                 {dimension(kReferencedSegmentNumber, kSegmentIdentificationGroup),
                  dimension(kPosition, kPlanePositionGroup)});
}

NewItem shared_groups(const DicomResult& result) {
  const common::Matrix& centers = result.series().slices[0].centers;
  const common::Point row = normalized(column_of(centers, 0));
  const common::Point column = normalized(column_of(centers, 1));
  double step = std::abs(dot(cross(row, column), column_of(centers, 2)));
  if (result.series().slices.size() == 1) {
    const Item none;
    if (const double given = FrameTags{none, none, result.scan()}.step(); given > 0) step = given;
  }
  NewItem measures;
  measures.set_decimals(kPixelSpacing, {centers.spacing()[1], centers.spacing()[0]})
      .set_decimals(kSliceThickness, {step})
      .set_decimals(kSpacingBetweenSlices, {step});
  NewItem orientation;
  orientation.set_decimals(kOrientation, {row[0], row[1], row[2], column[0], column[1], column[2]});
  return NewItem()
      .set_items(kPixelMeasuresGroup, {measures})
      .set_items(kPlaneOrientationGroup, {orientation});
}

std::vector<NewItem> per_frame_groups(const SourceSeries& series,
                                      const std::vector<SegFrame>& frames) {
  // A dimension's indices count the values that occur, from 1.
  std::set<size_t> ids;
  std::set<int64_t> slices;
  for (const auto& [id, z] : frames) {
    ids.insert(id);
    slices.insert(z);
  }
  const auto index_in = [](const auto& values, auto value) {
    return static_cast<uint32_t>(std::distance(values.begin(), values.find(value)) + 1);
  };
  std::vector<NewItem> groups;
  for (const auto& [id, z] : frames) {
    NewItem image = frame_reference(series.slices[z]);
    image.set(kSpatialLocationsPreserved, "YES")
        .set_items(kPurposeOfReferenceCode,
                   coded("121322", "DCM", "Source image for image processing operation"));
    NewItem derivation;
    derivation.set_items(kSourceImages, {image})
        .set_items(kDerivationCode, coded("113076", "DCM", "Segmentation"));
    const common::Point at = column_of(series.slices[z].centers, 3);
    groups.emplace_back()
        .set_items(kDerivationImageGroup, {derivation})
        .set_items(
            kFrameContentGroup,
            {NewItem().set_binary(kDimensionIndexValues, {index_in(ids, id), index_in(slices, z)})})
        .set_items(kPlanePositionGroup, {NewItem().set_decimals(kPosition, {at[0], at[1], at[2]})})
        .set_items(kSegmentIdentificationGroup,
                   {NewItem().set_number(kReferencedSegmentNumber, static_cast<int64_t>(id))});
  }
  return groups;
}

/// A bit for each pixel, and no padding between frames.
void add_pixels(NewItem& root, const ClassMap& classes, const std::vector<SegFrame>& frames) {
  const auto [width, height, depth] = classes.extent();
  const int64_t size = (width * height * std::ssize(frames) + 7) / 8;
  if (size >= UINT32_MAX - 1)
    throw tk::BadInput("its frames would exceed the 4 GiB that a SEG holds");
  std::string bytes(size, '\0');
  size_t bit = 0;
  for (const auto& [id, z] : frames) {
    tk::throw_if_cancelled();
    for (const uint8_t pixel : classes.slice(id, z)) {
      bytes[bit / 8] = static_cast<char>(bytes[bit / 8] | pixel << bit % 8);
      ++bit;
    }
  }
  root.set_number(kSamplesPerPixel, 1)
      .set(kPhotometricInterpretation, "MONOCHROME2")
      .set_number(kNumberOfFrames, std::ssize(frames))
      .set_number(kRows, height)
      .set_number(kColumns, width)
      .set_number(kBitsAllocated, 1)
      .set_number(kBitsStored, 1)
      .set_number(kHighBit, 0)
      .set_number(kPixelRepresentation, 0)
      .set(kPixelData, std::move(bytes));
}

/// What is derived from a lossy image counts as lossy.
void copy_lossiness(const Item& scan, NewItem& root) {
  const bool is_lossy = scan.text(kLossyImageCompression) == "01";
  root.set(kLossyImageCompression, is_lossy ? "01" : "00");
  for (const Tag tag : {kLossyImageCompressionRatio, kLossyImageCompressionMethod}) {
    if (is_lossy && !scan.text(tag).empty()) root.set(tag, scan.text(tag));
  }
}

}  // namespace

SegFiles::SegFiles(const tk::Setup& setup)
    : folder_(setup.path), segments_(dicom_segments(setup.description)) {}

void SegFiles::write(const tk::Record& source, const tk::Record& prediction) const {
  DicomResult result(kSegmentation, source, prediction, segments_);
  std::vector<NewItem> segments;
  for (size_t id = 1; id <= segments_.size(); ++id)
    segments.push_back(segment_item(id, segments_[id - 1].name));
  NewItem series;
  series.set(kSeriesUid, result.scan().text(kSeriesUid))
      .set_items(kReferencedInstances, result.instances());
  const std::vector<SegFrame> frames = frames_of(result.classes(), segments_.size());

  result.set_date_and_time(kContentDate, kContentTime);
  NewItem& root = result.root();
  root.set(kImageType, "DERIVED\\PRIMARY")
      .set(kDeviceSerialNumber, "0")
      .set(kContentLabel, "SEGMENTATION")
      .set(kContentDescription, "")
      .set(kContentCreatorName, "")
      .set(kSegmentationType, "BINARY")
      .set(kSegmentsOverlap, result.classes().has_overlaps() ? "YES" : "NO")
      .set_items(kSegments, segments)
      .set_items(kReferencedSeries, {series})
      .set_items(kSharedGroups, {shared_groups(result)})
      .set_items(kPerFrameGroups, per_frame_groups(result.series(), frames));
  add_dimensions(root, result.series(), frames);
  add_pixels(root, result.classes(), frames);
  copy_lossiness(result.scan(), root);
  result.write(folder_ / (source.text("stem") + ".seg.dcm"),
               gdcm::TransferSyntax::ExplicitVRLittleEndian);
}

}  // namespace volume_io
