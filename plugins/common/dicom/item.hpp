// The attributes of a DICOM file, as GDCM parses them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <gdcmDataSet.h>

#include "common/dicom/tags.hpp"
#include "common/files/files.hpp"

namespace common::dicom {

inline gdcm::Tag gdcm_tag(Tag tag) { return {tag.group, tag.element}; }

/// A data set, or an item of a sequence. One that is absent has no elements.
class Item {
 public:
  Item() = default;
  /// `character_set` is that of the data set around it.
  explicit Item(const gdcm::DataSet& elements, const std::string& character_set = "");

  size_t size() const { return elements_.Size(); }
  bool has(Tag tag) const { return elements_.FindDataElement(gdcm_tag(tag)); }
  const gdcm::DataElement& element(Tag tag) const {
    return elements_.GetDataElement(gdcm_tag(tag));
  }

  /// As it is stored, without its padding.
  std::string text(Tag tag) const;
  /// The same in UTF-8.
  std::string unicode(Tag tag) const;
  /// Empty unless all are numbers.
  std::vector<double> numbers(Tag tag) const { return parse_numbers(text(tag), '\\'); }
  std::optional<int64_t> whole_number(Tag tag) const { return parse_whole_number(text(tag)); }
  /// GDCM has brought it to this machine's byte order.
  int64_t unsigned_short(Tag tag, int64_t otherwise) const;

  std::vector<Item> items(Tag tag) const;
  Item first_item(Tag tag) const;

 private:
  std::string bytes(Tag tag) const;

  gdcm::DataSet elements_;
  std::string character_set_;
};

}  // namespace common::dicom
