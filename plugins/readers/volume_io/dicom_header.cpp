#include "dicom_header.hpp"

namespace volume_io {
namespace {

using namespace common::dicom;
using common::Point;
using Numbers = std::vector<double>;

FrameHeader frame_header(const FrameTags& tags) {
  FrameHeader frame{tags.place(), std::nullopt};
  const Numbers slope = tags.in_groups(kValueTransformationGroup, kRescaleSlope);
  const Numbers intercept = tags.in_groups(kValueTransformationGroup, kRescaleIntercept);
  if (!slope.empty() && !intercept.empty() && slope[0] != 0)
    frame.rescale = {slope[0], intercept[0]};
  return frame;
}

/// Of each frame along the normal, from any one place.
Numbers frame_offsets(const FrameTags& tags, size_t count, const fs::path& file) {
  for (const Tag tag : {kGridFrameOffsetVector, kSliceLocationVector}) {
    if (Numbers listed = tags.file.numbers(tag); listed.size() == count) return listed;
  }
  const double step = tags.step();
  if (step == 0)
    tk::log(TK_WARNING,
            file.string() + ": it does not say how far apart its frames are; 1 mm is assumed");
  Numbers offsets(count);
  for (size_t i = 0; i < count; ++i) offsets[i] = static_cast<double>(i) * (step == 0 ? 1 : step);
  return offsets;
}

std::vector<FrameHeader> frame_headers(const Item& root, size_t count, const fs::path& file) {
  const Item shared = root.first_item(kSharedGroups);
  std::vector<Item> own = root.items(kPerFrameGroups);
  if (!own.empty() && own.size() != count) {
    throw tk::BadInput(file.string(), ": it has ", count, " frames, but describes ", own.size(),
                       "; export it again");
  }
  own.resize(count);
  std::vector<FrameHeader> frames;
  size_t placed = 0;
  for (const Item& item : own) {
    frames.push_back(frame_header({item, shared, root}));
    placed += item.first_item(kPlanePositionGroup).numbers(kPosition).size() == 3 ? 1 : 0;
  }
  if (count == 1 || placed == count) return frames;
  if (placed > 0)
    throw tk::BadInput(file.string(), ": some of its frames have no position; export it again");

  const Numbers offsets = frame_offsets({own[0], shared, root}, count, file);
  for (size_t z = 0; z < count; ++z) {
    const Point normal = frames[z].axes.value_or(kPlainAxes)[2];
    Point position = frames[z].position.value_or(Point());
    for (size_t i = 0; i < 3; ++i) position[i] += (offsets[z] - offsets[0]) * normal[i];
    frames[z].position = position;
  }
  return frames;
}

}  // namespace

std::optional<DicomHeader> read_dicom_header(const fs::path& file) {
  const File header(file, kPixelData);
  header.require_read();
  const Item& root = header.root();
  const auto amount = [&](Tag tag, int64_t otherwise) {
    return static_cast<double>(root.unsigned_short(tag, otherwise));
  };
  const std::string modality = root.text(kModality);
  const std::array size{amount(kSamplesPerPixel, 1), amount(kRows, 0), amount(kColumns, 0)};
  const double frames = std::max(1.0, common::parse_number(root.text(kNumberOfFrames)).value_or(1));
  const double count = size[0] * size[1] * size[2] * frames;
  if (count == 0 || modality == "SEG" || modality == "RTDOSE") return std::nullopt;
  require_voxel_count(count, file);
  header.require_pixels(count * std::max(1.0, amount(kBitsAllocated, 8)) / 8, frames);
  return DicomHeader{file,
                     root.text(kSopClassUid),
                     root.text(kSopInstanceUid),
                     root.text(kSeriesUid),
                     root.text(kSeriesNumber),
                     modality,
                     size,
                     frame_headers(root, static_cast<size_t>(frames), file)};
}

}  // namespace volume_io
