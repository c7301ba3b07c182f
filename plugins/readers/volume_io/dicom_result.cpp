#include "dicom_result.hpp"

#include <charconv>

#include <boost/uuid/name_generator_sha1.hpp>
#include <gdcmSequenceOfItems.h>
#include <gdcmWriter.h>

namespace volume_io {
namespace {

using namespace common::dicom;

/// Viewers list a study's series by number, and scanners count from 1.
constexpr int64_t kSeriesNumberOffset = 9000;
constexpr size_t kMostLongString = 64;
constexpr size_t kMostShortString = 16;

bool is_ascii(const std::string& text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
}

/// Anonymisers leave values that the standard forbids, for which an archive may refuse the object.
bool is_allowed(Tag tag, const std::string& value) {
  const std::string_view type = tag.type;
  const auto consists_of = [&](const char* letters) {
    return value.find_first_not_of(letters) == std::string::npos;
  };
  if (type == "DA") return value.size() == 8 && consists_of("0123456789");
  if (type == "TM") return consists_of("0123456789.");
  if (type == "CS") return value == "M" || value == "F" || value == "O";
  return type == "PN" || !is_ascii(value) ||
         value.size() <= (type == "SH" ? kMostShortString : kMostLongString);
}

SourceSeries source_series(const tk::Record& source, const char* modality) {
  const fs::path path = source.text("path");
  if (!fs::is_directory(path) && !is_dicom(path)) {
    throw tk::BadInput(path.empty() ? source.text("name") : path.string(), ": ", modality,
                       " refers to the slices of a DICOM series, and this input is not one; ",
                       "give the series, or choose the format slicer");
  }
  return read_source_series(path);
}

}  // namespace

NewItem& NewItem::set(Tag tag, std::string value) {
  const gdcm::VR type = gdcm::VR::GetVRType(tag.type);
  if (value.size() % 2 != 0) value += type == gdcm::VR::UI || type == gdcm::VR::OB ? '\0' : ' ';
  gdcm::DataElement element(gdcm_tag(tag), 0, type);
  element.SetByteValue(value.data(), static_cast<uint32_t>(value.size()));
  elements_.Replace(element);
  return *this;
}

NewItem& NewItem::set_number(Tag tag, int64_t value) {
  if (std::string_view(tag.type) == "US") return set_binary(tag, {static_cast<uint16_t>(value)});
  return set(tag, std::to_string(value));
}

NewItem& NewItem::set_decimals(Tag tag, const std::vector<double>& values) {
  std::string text;
  for (const double value : values) {
    // Nine digits, with a sign and an exponent, fit the 16 letters that a value may have.
    std::array<char, 32> digits{};
    const double plain = std::abs(value) < 1e-12 ? 0 : value;
    const auto made =
        std::to_chars(digits.begin(), digits.end(), plain, std::chars_format::general, 9);
    text.append(text.empty() ? "" : "\\").append(digits.begin(), made.ptr);
  }
  return set(tag, std::move(text));
}

NewItem& NewItem::set_items(Tag tag, const std::vector<NewItem>& items) {
  const auto sequence = gdcm::SequenceOfItems::New();
  for (const NewItem& entry : items) {
    gdcm::Item item;
    item.SetVLToUndefined();
    item.SetNestedDataSet(entry.elements_);
    sequence->AddItem(item);
  }
  gdcm::DataElement element(gdcm_tag(tag), 0, gdcm::VR::SQ);
  element.SetValue(*sequence);
  element.SetVLToUndefined();
  elements_.Replace(element);
  return *this;
}

std::string uid_of(std::string_view contents) {
  boost::uuids::uuid number =
      boost::uuids::name_generator_sha1(boost::uuids::ns::oid())(contents.data(), contents.size());
  std::string digits;
  while (!number.is_nil()) {
    int rest = 0;
    for (uint8_t& byte : number) {
      rest = rest * 256 + byte;
      byte = static_cast<uint8_t>(rest / 10);
      rest %= 10;
    }
    digits.insert(digits.begin(), static_cast<char>('0' + rest));
  }
  return "2.25." + digits;
}

NewItem instance_reference(const SourceSlice& slice) {
  return NewItem()
      .set(kReferencedSopClassUid, slice.sop_class)
      .set(kReferencedSopInstanceUid, slice.instance);
}

NewItem frame_reference(const SourceSlice& slice) {
  NewItem item = instance_reference(slice);
  if (slice.frame != 0) item.set_number(kReferencedFrameNumber, slice.frame);
  return item;
}

std::vector<common::Segment> dicom_segments(const tk::Node& description) {
  std::vector<common::Segment> segments = class_segments(description);
  for (common::Segment& segment : segments) {
    std::string name = segment.name;
    std::ranges::replace_if(
        name, [](unsigned char byte) { return byte == '\\' || byte < ' '; }, ' ');
    size_t length = std::min(name.size(), kMostLongString);
    while ((name[length] & 0xC0) == 0x80) --length;
    name.resize(length);
    if (name != segment.name) {
      tk::log(TK_WARNING, tk::concat("DICOM cannot hold the name '", segment.name,
                                     "', so it is written as '", name, "'"));
    }
    segment.name = name;
  }
  return segments;
}

DicomResult::DicomResult(const Kind& kind, const tk::Record& source, const tk::Record& prediction,
                         const std::vector<common::Segment>& segments)
    : series_(source_series(source, kind.modality)),
      scan_(File(series_.first_file, kPixelData).root()),
      classes_(prediction["mask"], segments.size()) {
  if (classes_.extent() != series_.extent)
    throw tk::BadInput(source.text("path"), ": the mask is not of this series' size");
  for (const Tag tag : {kStudyUid, kSeriesUid, kFrameOfReferenceUid}) {
    if (!scan_.text(tag).empty()) continue;
    throw tk::BadInput(source.text("path"), ": it has no UID for its study, series or frame of ",
                       "reference, so a DICOM result cannot refer to it");
  }
  copy_identity(!std::ranges::all_of(segments, is_ascii, &common::Segment::name));
  const int64_t number = scan_.whole_number(kSeriesNumber).value_or(0);
  root_.set(kSopClassUid, kind.sop_class)
      .set_number(kInstanceNumber, 1)
      .set(kModality, kind.modality)
      .set_number(kSeriesNumber, kSeriesNumberOffset + std::abs(number) % 1000)
      .set(kSeriesDescription, "Automatic segmentation")
      .set(kManufacturer, "toolkit")
      .set(kModelName, "toolkit")
      .set(kSoftwareVersions, TOOLKIT_VERSION);
}

/// The scan's own bytes are kept wherever the classes' names allow it, since not every archive
/// converts between character sets.
void DicomResult::copy_identity(bool as_unicode) {
  const auto value_of = [&](Tag tag) { return as_unicode ? scan_.unicode(tag) : scan_.text(tag); };
  const std::string character_set = as_unicode ? "ISO_IR 192" : scan_.text(kSpecificCharacterSet);
  if (!character_set.empty()) root_.set(kSpecificCharacterSet, character_set);
  for (const Tag tag : {kPatientName, kPatientId, kStudyUid, kFrameOfReferenceUid})
    root_.set(tag, value_of(tag));
  for (const Tag tag : {kPatientBirthDate, kPatientSex, kStudyDate, kStudyTime, kStudyId,
                        kAccessionNumber, kReferringPhysicianName, kPositionReferenceIndicator})
    root_.set(tag, is_allowed(tag, value_of(tag)) ? value_of(tag) : "");
  for (const Tag tag : {kIssuerOfPatientId, kStudyDescription}) {
    if (scan_.has(tag) && is_allowed(tag, value_of(tag))) root_.set(tag, value_of(tag));
  }
}

void DicomResult::set_date_and_time(Tag date, Tag time) {
  // They may not be empty, even if the scan was stripped of its own.
  root_.set(date, "19000101").set(time, "000000");
  for (const auto& [day, hour] : {std::pair{kStudyDate, kStudyTime}, {kSeriesDate, kSeriesTime}}) {
    if (!is_allowed(day, scan_.text(day))) continue;
    const bool has_time = !scan_.text(hour).empty() && is_allowed(hour, scan_.text(hour));
    root_.set(date, scan_.text(day)).set(time, has_time ? scan_.text(hour) : "000000");
  }
}

std::vector<NewItem> DicomResult::instances() const {
  std::vector<NewItem> items;
  for (const SourceSlice& slice : series_.slices) {
    if (slice.frame <= 1) items.push_back(instance_reference(slice));
  }
  return items;
}

void DicomResult::write(const fs::path& file, gdcm::TransferSyntax::TSType syntax) {
  const auto encoded = [&] {
    std::ostringstream bytes;
    gdcm::Writer writer;
    writer.SetStream(bytes);
    writer.GetFile().SetDataSet(root_.elements());
    writer.GetFile().GetHeader().SetDataSetTransferSyntax(syntax);
    if (!writer.Write()) throw tk::Error(TK_FAILED, file.string() + ": GDCM cannot encode it");
    return std::move(bytes).str();
  };
  root_.set(kSopInstanceUid, "0");  // GDCM needs one.
  const std::string instance = uid_of(encoded());
  root_.set(kSopInstanceUid, instance).set(kSeriesUid, uid_of(instance));
  common::write_file(file, encoded());
}

}  // namespace volume_io
