#include "dicom_header.hpp"

#include <bit>
#include <fstream>

#include <gdcmReader.h>
#include <gdcmSequenceOfItems.h>

namespace volume_io {
namespace {

using common::Point;
using Numbers = std::vector<double>;

struct Tag {
  uint16_t group;
  uint16_t element;
};

constexpr Tag kModality{0x0008, 0x0060};
constexpr Tag kSliceThickness{0x0018, 0x0050};
constexpr Tag kSpacingBetweenSlices{0x0018, 0x0088};
constexpr Tag kImagerPixelSpacing{0x0018, 0x1164};
constexpr Tag kSliceLocationVector{0x0018, 0x2005};
constexpr Tag kNominalScannedPixelSpacing{0x0018, 0x2010};
constexpr Tag kSeriesUid{0x0020, 0x000E};
constexpr Tag kSeriesNumber{0x0020, 0x0011};
constexpr Tag kPosition{0x0020, 0x0032};
constexpr Tag kOrientation{0x0020, 0x0037};
constexpr Tag kPlanePositionGroup{0x0020, 0x9113};
constexpr Tag kPlaneOrientationGroup{0x0020, 0x9116};
constexpr Tag kSamplesPerPixel{0x0028, 0x0002};
constexpr Tag kNumberOfFrames{0x0028, 0x0008};
constexpr Tag kRows{0x0028, 0x0010};
constexpr Tag kColumns{0x0028, 0x0011};
constexpr Tag kPixelSpacing{0x0028, 0x0030};
constexpr Tag kBitsAllocated{0x0028, 0x0100};
constexpr Tag kRescaleIntercept{0x0028, 0x1052};
constexpr Tag kRescaleSlope{0x0028, 0x1053};
constexpr Tag kPixelMeasuresGroup{0x0028, 0x9110};
constexpr Tag kValueTransformationGroup{0x0028, 0x9145};
constexpr Tag kDetectorInformation{0x0054, 0x0022};
constexpr Tag kGridFrameOffsetVector{0x3004, 0x000C};
constexpr Tag kSharedGroups{0x5200, 0x9229};
constexpr Tag kPerFrameGroups{0x5200, 0x9230};

/// A data set, or an item of a sequence. One that is absent has no elements.
class Item {
 public:
  Item() = default;
  explicit Item(const gdcm::DataSet& elements) : elements_(elements) {}

  std::string text(Tag tag) const {
    std::string value = bytes(tag);
    std::erase(value, '\0');
    return std::string(common::trim(value));
  }

  /// Empty unless all are numbers.
  Numbers numbers(Tag tag) const { return common::parse_numbers(text(tag), '\\'); }

  /// GDCM has brought it to this machine's byte order.
  double unsigned_short(Tag tag, double otherwise) const {
    const std::string value = bytes(tag);
    if (value.size() != 2) return otherwise;
    return std::bit_cast<uint16_t>(std::array{value[0], value[1]});
  }

  std::vector<Item> items(Tag tag) const {
    std::vector<Item> found;
    const gdcm::DataElement& element = elements_.GetDataElement(gdcm::Tag(tag.group, tag.element));
    if (element.IsEmpty()) return found;
    const gdcm::SmartPointer<gdcm::SequenceOfItems> sequence = element.GetValueAsSQ();
    for (size_t i = 1; sequence && i <= sequence->GetNumberOfItems(); ++i)
      found.emplace_back(sequence->GetItem(i).GetNestedDataSet());
    return found;
  }

  Item first_item(Tag tag) const {
    const std::vector<Item> all = items(tag);
    return all.empty() ? Item() : all[0];
  }

 private:
  std::string bytes(Tag tag) const {
    const gdcm::ByteValue* value =
        elements_.GetDataElement(gdcm::Tag(tag.group, tag.element)).GetByteValue();
    if (value == nullptr || value->GetPointer() == nullptr) return "";
    return {value->GetPointer(), value->GetLength()};
  }

  gdcm::DataSet elements_;
};

/// All that may speak of one frame, the most particular first.
struct FrameTags {
  const Item& own;
  const Item& shared;
  const Item& file;

  Numbers in_groups(Tag group, Tag tag) const {
    const Numbers found = own.first_item(group).numbers(tag);
    return found.empty() ? shared.first_item(group).numbers(tag) : found;
  }
  Numbers anywhere(Tag group, Tag tag) const {
    Numbers found = in_groups(group, tag);
    if (found.empty()) found = file.numbers(tag);
    return found.empty() ? file.first_item(kDetectorInformation).numbers(tag) : found;
  }
};

FrameHeader frame_header(const FrameTags& tags) {
  FrameHeader frame;
  if (const Numbers p = tags.anywhere(kPlanePositionGroup, kPosition); p.size() == 3)
    frame.position = {p[0], p[1], p[2]};
  if (const Numbers o = tags.anywhere(kPlaneOrientationGroup, kOrientation); o.size() == 6) {
    // Rounded as text, the two are not quite at a right angle.
    const Point column = normalized({o[3], o[4], o[5]});
    const Point normal = normalized(cross({o[0], o[1], o[2]}, column));
    if (std::isfinite(normal[0])) frame.axes = {cross(column, normal), column, normal};
  }
  for (const Tag tag : {kNominalScannedPixelSpacing, kImagerPixelSpacing, kPixelSpacing}) {
    const Numbers s = tags.anywhere(kPixelMeasuresGroup, tag);
    if (s.size() == 2 && s[0] > 0 && s[1] > 0) frame.spacing = {s[1], s[0]};
  }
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
  double step = 0;
  for (const Tag tag : {kSpacingBetweenSlices, kSliceThickness}) {
    const Numbers given = tags.anywhere(kPixelMeasuresGroup, tag);
    if (step == 0 && !given.empty()) step = given[0];
  }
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

/// How many times smaller than its pixels a file can be.
double most_compression(const gdcm::TransferSyntax& syntax) {
  if (syntax.IsEncoded()) return 1032;  // Deflate's limit.
  if (syntax == gdcm::TransferSyntax::RLELossless) return 64;
  // The kinds of JPEG have no limit, but this is more than even blank frames reach.
  return syntax.IsEncapsulated() ? 0x1p15 : 1;
}

/// GDCM takes the memory that a header asks for, and fills in what is missing with zeros.
void require_pixels(const gdcm::Reader& reader, double bytes, double frames, const fs::path& file) {
  const gdcm::TransferSyntax& syntax = reader.GetFile().GetHeader().GetDataSetTransferSyntax();
  const auto size = static_cast<double>(fs::file_size(file));
  // Even so, each compressed frame has the 8 bytes of a tag to itself.
  bool is_whole =
      bytes <= size * most_compression(syntax) && (!syntax.IsEncapsulated() || frames * 8 <= size);
  if (!syntax.IsEncapsulated() && !syntax.IsEncoded()) {
    // The reader stands at the pixels, behind their length.
    const auto start = static_cast<int64_t>(reader.GetStreamCurrentPosition());
    uint32_t length = 0;
    std::ifstream stream(file, std::ios::binary);
    stream.seekg(start - 4).read(reinterpret_cast<char*>(&length), sizeof(length));
    if (syntax == gdcm::TransferSyntax::ExplicitVRBigEndian) length = __builtin_bswap32(length);
    // One byte of padding may be missing.
    is_whole =
        bytes <= length && std::max(bytes, length - 1.0) <= size - static_cast<double>(start);
  }
  if (!is_whole) throw tk::BadInput(file.string(), ": it is cut short; copy it again");
}

}  // namespace

bool is_dicom(const fs::path& file) {
  const std::string suffix = common::lowercase(file.extension());
  if (suffix == ".dcm" || suffix == ".ima") return true;
  std::string start(132, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  return start.ends_with("DICM");
}

std::optional<DicomHeader> read_dicom_header(const fs::path& file) {
  const gdcm::Tag pixels(0x7FE0, 0x0010);
  gdcm::Reader reader;
  reader.SetFileName(file.c_str());
  const bool is_read = reader.ReadUpToTag(pixels, {pixels});
  const Item root(reader.GetFile().GetDataSet());
  // GDCM reports a failure if a deflated file is so small that its header's buffer holds all of it.
  const bool is_deflated = reader.GetFile().GetHeader().GetDataSetTransferSyntax().IsEncoded();
  if (!is_read && !(is_deflated && root.unsigned_short(kBitsAllocated, 0) > 0))
    throw tk::BadInput(file.string(), ": it is not DICOM, or it is cut short or damaged");
  const std::string modality = root.text(kModality);
  const std::array size{root.unsigned_short(kSamplesPerPixel, 1), root.unsigned_short(kRows, 0),
                        root.unsigned_short(kColumns, 0)};
  const double frames = std::max(1.0, common::parse_number(root.text(kNumberOfFrames)).value_or(1));
  const double count = size[0] * size[1] * size[2] * frames;
  if (count == 0 || modality == "SEG" || modality == "RTDOSE") return std::nullopt;
  require_voxel_count(count, file);
  const double bits = std::max(1.0, root.unsigned_short(kBitsAllocated, 8));
  require_pixels(reader, count * bits / 8, frames, file);
  return DicomHeader{file,
                     root.text(kSeriesUid),
                     root.text(kSeriesNumber),
                     modality,
                     size,
                     frame_headers(root, static_cast<size_t>(frames), file)};
}

}  // namespace volume_io
