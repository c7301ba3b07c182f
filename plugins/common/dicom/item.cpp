#include "common/dicom/item.hpp"

#include <array>
#include <bit>

#include <gdcmSequenceOfItems.h>

#include "common/dicom/character_sets.hpp"

namespace common::dicom {

Item::Item(const gdcm::DataSet& elements, const std::string& character_set)
    : elements_(elements),
      character_set_(has(kSpecificCharacterSet) ? text(kSpecificCharacterSet) : character_set) {}

std::string Item::bytes(Tag tag) const {
  const gdcm::ByteValue* value = element(tag).GetByteValue();
  if (value == nullptr || value->GetPointer() == nullptr) return "";
  return {value->GetPointer(), value->GetLength()};
}

std::string Item::text(Tag tag) const {
  std::string value = bytes(tag);
  std::erase(value, '\0');
  return std::string(trim(value));
}

std::string Item::unicode(Tag tag) const { return decoded(text(tag), character_set_); }

int64_t Item::unsigned_short(Tag tag, int64_t otherwise) const {
  const std::string value = bytes(tag);
  return value.size() == 2 ? std::bit_cast<uint16_t>(std::array{value[0], value[1]}) : otherwise;
}

std::vector<Item> Item::items(Tag tag) const {
  std::vector<Item> found;
  if (element(tag).IsEmpty()) return found;
  const gdcm::SmartPointer<gdcm::SequenceOfItems> sequence = element(tag).GetValueAsSQ();
  for (size_t i = 1; sequence && i <= sequence->GetNumberOfItems(); ++i)
    found.emplace_back(sequence->GetItem(i).GetNestedDataSet(), character_set_);
  return found;
}

Item Item::first_item(Tag tag) const {
  const std::vector<Item> all = items(tag);
  return all.empty() ? Item() : all[0];
}

}  // namespace common::dicom
