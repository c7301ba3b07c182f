#include "common/dicom/seg.hpp"

#include <cstring>
#include <map>

#include <gdcmImage.h>
#include <gdcmSequenceOfFragments.h>

#include "common/dicom/file.hpp"
#include "common/dicom/frames.hpp"
#include "common/volumes/vectors.hpp"

namespace common::dicom {
namespace {

/// Unpacks one frame at a time: those of a hundred organs would not fit in memory together.
class SegPixels {
 public:
  explicit SegPixels(const fs::path& path) : path_(path) {
    const File header(path, kPixelData);
    header.require_read();
    const Item& root = header.root();
    if (!root.has(kBitsAllocated))
      throw tk::BadInput(path.string(), ": it is cut short; copy it again");
    rows_ = root.unsigned_short(kRows, 0);
    columns_ = root.unsigned_short(kColumns, 0);
    bits_ = root.unsigned_short(kBitsAllocated, 0);
    frames_ = root.whole_number(kNumberOfFrames).value_or(1);
    if (rows_ * columns_ == 0 || frames_ < 1 || (bits_ != 1 && bits_ != 8 && bits_ != 16)) refuse();
    header.require_pixels(
        static_cast<double>(frames_) * static_cast<double>(rows_ * columns_ * bits_) / 8,
        static_cast<double>(frames_));
    whole_ = std::make_unique<File>(path, kPixelData, File::Pixels::kRead);
    whole_->require_read();
  }

  const Item& root() const { return whole_->root(); }
  int64_t frames() const { return frames_; }

  /// Calls `visit(value, run)` for each run of equal values other than 0.
  template <class Visit>
  void for_each_run(int64_t frame, const Visit& visit) const {
    const std::vector<uint16_t> values = values_of(frame);
    for (int32_t y = 0; y < rows_; ++y) {
      const uint16_t* const row = &values[y * columns_];
      for (int32_t first = 0, end = 0; first < columns_; first = end) {
        while (end < columns_ && row[end] == row[first]) ++end;
        if (row[first] != 0) visit(row[first], SegmentFrame::Run{y, first, end - 1});
      }
    }
  }

 private:
  [[noreturn]] void refuse() const {
    throw tk::BadInput(path_.string(), ": its frames are damaged, or compressed in a way that ",
                       "cannot be read; export it again without compression");
  }

  std::vector<uint16_t> values_of(int64_t frame) const {
    const gdcm::DataElement& pixels = root().element(kPixelData);
    if (const gdcm::SequenceOfFragments* fragments = pixels.GetSequenceOfFragments())
      return unpacked(decompressed(*fragments, frame), 0, std::max<int64_t>(bits_, 8));
    const gdcm::ByteValue* bytes = pixels.GetByteValue();
    if (bytes == nullptr) refuse();
    return unpacked({bytes->GetPointer(), bytes->GetLength()}, frame, bits_);
  }

  /// Frames of single bits follow each other without padding.
  std::vector<uint16_t> unpacked(std::string_view bytes, int64_t frame, int64_t bits) const {
    const int64_t area = rows_ * columns_;
    const int64_t start = frame * area;
    if ((start + area) * bits > std::ssize(bytes) * 8) refuse();
    const auto* const data = reinterpret_cast<const uint8_t*>(bytes.data());
    std::vector<uint16_t> values(area);
    if (bits == 16) {
      std::memcpy(values.data(), data + 2 * start, 2 * area);
    } else if (bits == 8) {
      std::copy_n(data + start, area, values.begin());
    } else {
      for (int64_t i = 0; i < area; ++i)
        values[i] = data[(start + i) >> 3] >> ((start + i) & 7) & 1;
    }
    return values;
  }

  std::string decompressed(const gdcm::SequenceOfFragments& fragments, int64_t frame) const {
    const auto count = static_cast<int64_t>(fragments.GetNumberOfFragments());
    // Of single bits, only JPEG 2000 gives each a sample of its own.
    const bool is_jpeg_2000 = whole_->syntax() == gdcm::TransferSyntax::JPEG2000Lossless;
    if ((frames_ > 1 && count != frames_) || count == 0 || (bits_ == 1 && !is_jpeg_2000)) refuse();
    const auto own = gdcm::SequenceOfFragments::New();
    for (int64_t i = frame; i < (frames_ > 1 ? frame + 1 : count); ++i)
      own->AddFragment(fragments.GetFragment(i));
    gdcm::DataElement element(gdcm_tag(kPixelData));
    element.SetValue(*own);
    gdcm::Image image;
    image.SetNumberOfDimensions(2);
    image.SetDimension(0, columns_);
    image.SetDimension(1, rows_);
    image.SetPixelFormat(bits_ == 16 ? gdcm::PixelFormat::UINT16 : gdcm::PixelFormat::UINT8);
    image.SetPhotometricInterpretation(gdcm::PhotometricInterpretation::MONOCHROME2);
    image.SetTransferSyntax(whole_->syntax());
    image.SetDataElement(element);
    std::string bytes(image.GetBufferLength(), '\0');
    if (!image.GetBuffer(bytes.data())) refuse();
    return bytes;
  }

  fs::path path_;
  std::unique_ptr<File> whole_;
  int64_t rows_;
  int64_t columns_;
  int64_t bits_;
  int64_t frames_;
};

Matrix centers_of(const FrameTags& tags, const fs::path& file) {
  const auto [position, axes, spacing] = tags.place();
  if (!position || !axes || !spacing) {
    throw tk::BadInput(file.string(),
                       ": a frame has no position, orientation or spacing; export it again");
  }
  const double step = std::abs(tags.step());
  const Point lengths{(*spacing)[0], (*spacing)[1], step > 0 ? step : 1};
  Matrix centers;
  for (size_t i = 0; i < 3; ++i) set_column(centers, i, (*axes)[i], lengths[i]);
  set_column(centers, 3, *position);
  return centers;
}

std::vector<Structure> declared_segments(const Item& root) {
  std::vector<Structure> segments;
  for (const Item& item : root.items(kSegments)) {
    Structure segment{item.unicode(kSegmentLabel), item.unsigned_short(kSegmentNumber, 0),
                      root.text(kFrameOfReferenceUid)};
    if (segment.name.empty())
      segment.name = item.first_item(kSegmentedPropertyTypeCode).unicode(kCodeMeaning);
    // A label map describes its background too.
    if (segment.number != 0 || root.text(kSegmentationType) != "LABELMAP")
      segments.push_back(std::move(segment));
  }
  return segments;
}

}  // namespace

std::vector<Structure> read_seg(const fs::path& file) {
  const SegPixels pixels(file);
  const Item& root = pixels.root();
  const Item shared = root.first_item(kSharedGroups);
  const std::vector<Item> frames = root.items(kPerFrameGroups);
  if (std::ssize(frames) != pixels.frames()) {
    throw tk::BadInput(file.string(), ": it has ", pixels.frames(), " frames, but describes ",
                       frames.size(), "; export it again");
  }
  const std::string type = root.text(kSegmentationType);
  const bool is_map = type == "LABELMAP";
  const int64_t whole =
      type == "FRACTIONAL" ? root.unsigned_short(kMaximumFractionalValue, 255) : 1;
  const auto number_in = [](const Item& groups, int64_t otherwise) {
    return groups.first_item(kSegmentIdentificationGroup)
        .unsigned_short(kReferencedSegmentNumber, otherwise);
  };

  std::vector<Structure> segments = declared_segments(root);
  for (int64_t i = 0; i < pixels.frames(); ++i) {
    tk::throw_if_cancelled();
    const int64_t own_number = number_in(frames[i], number_in(shared, 1));
    std::map<int64_t, std::vector<SegmentFrame::Run>> by_number;
    pixels.for_each_run(i, [&](int64_t value, const SegmentFrame::Run& run) {
      if (2 * value >= whole) by_number[is_map ? value : own_number].push_back(run);
    });
    for (auto& [number, runs] : by_number) {
      const auto segment = std::ranges::find(segments, number, &Structure::number);
      if (segment == segments.end()) {
        throw tk::BadInput(file.string(), ": frame ", i + 1, " holds segment ", number,
                           ", which it does not describe; export it again");
      }
      segment->frames.push_back({centers_of({frames[i], shared, root}, file), std::move(runs)});
    }
  }
  return segments;
}

}  // namespace common::dicom
