// What an RTSTRUCT and a SEG have in common as results. They are the only files that get a
// patient's tags, since an archive files them by those.
#pragma once

#include "class_map.hpp"
#include "common/dicom/file.hpp"
#include "dicom.hpp"

namespace volume_io {

/// A data set, or an item of a sequence, that is being made.
class NewItem {
 public:
  using Tag = common::dicom::Tag;

  /// Text, or the bytes of a binary value.
  NewItem& set(Tag tag, std::string value);
  NewItem& set_number(Tag tag, int64_t value);
  NewItem& set_decimals(Tag tag, const std::vector<double>& values);
  template <class T>
  NewItem& set_binary(Tag tag, std::initializer_list<T> values) {
    return set(tag, {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(T)});
  }
  NewItem& set_items(Tag tag, const std::vector<NewItem>& items);

  const gdcm::DataSet& elements() const { return elements_; }

 private:
  gdcm::DataSet elements_;
};

/// Under the root 2.25: the UUID that is made from a hash of these bytes.
std::string uid_of(std::string_view contents);

/// The class and instance of a slice's file; with the frame too, if that file has several.
NewItem instance_reference(const SourceSlice& slice);
NewItem frame_reference(const SourceSlice& slice);

/// The description's classes, under names that DICOM can hold.
std::vector<common::Segment> dicom_segments(const tk::Node& description);

/// One prediction, and the start of its object.
class DicomResult {
 public:
  struct Kind {
    const char* modality;
    const char* sop_class;
  };

  /// Throws unless the source is a DICOM series that can be referred to.
  DicomResult(const Kind& kind, const tk::Record& source, const tk::Record& prediction,
              const std::vector<common::Segment>& segments);

  const SourceSeries& series() const { return series_; }
  /// The attributes of the series' first file.
  const common::dicom::Item& scan() const { return scan_; }
  const ClassMap& classes() const { return classes_; }
  /// It begins with the patient, study, frame of reference, series, equipment and instance.
  NewItem& root() { return root_; }

  /// To the scan's. No clock is read, so that the same prediction gives the same file.
  void set_date_and_time(NewItem::Tag date, NewItem::Tag time);
  /// A reference to each of the series' files.
  std::vector<NewItem> instances() const;
  /// The UIDs of its series and instance come from all else that it holds.
  void write(const fs::path& file, gdcm::TransferSyntax::TSType syntax);

 private:
  void copy_identity(bool as_unicode);

  SourceSeries series_;
  common::dicom::Item scan_;
  ClassMap classes_;
  NewItem root_;
};

}  // namespace volume_io
