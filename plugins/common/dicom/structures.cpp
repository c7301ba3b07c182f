#include "common/dicom/structures.hpp"

#include "common/dicom/file.hpp"
#include "common/dicom/rtstruct.hpp"
#include "common/dicom/seg.hpp"
#include "common/files/names.hpp"

namespace common::dicom {

LabelObject read_label_object(const fs::path& file, bool by_names) try {
  const File header(file, kModality);
  header.require_read();
  const std::string modality = header.root().text(kModality);
  if (modality != "SEG" && modality != "RTSTRUCT")
    throw tk::BadInput(file.string(), ": it is neither an RTSTRUCT nor a SEG");
  const bool is_seg = modality == "SEG";
  LabelObject object{file, is_seg, is_seg ? read_seg(file) : read_rtstruct(file)};
  for (Structure& structure : object.structures) {
    const bool is_named = by_names && !structure.name.empty();
    structure.name = is_named ? composed(structure.name) : tk::concat("class_", structure.number);
  }
  return object;
} catch (const gdcm::Exception&) {
  throw tk::BadInput(file.string(), ": it is damaged; export it again");
}

}  // namespace common::dicom
