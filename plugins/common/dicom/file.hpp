#pragma once

#include <istream>
#include <memory>

#include <gdcmTransferSyntax.h>

#include "common/dicom/item.hpp"

namespace common::dicom {

/// A DICOM file, read as far as it is needed. Debian's GDCM ends the process if its input ends
/// within an attribute, so a file goes through this class before GDCM or ITK gets it in another
/// way.
class File {
 public:
  enum class Pixels : uint8_t { kLeft, kRead };

  /// Reads up to and with the attribute `last`.
  File(const fs::path& path, Tag last, Pixels pixels = Pixels::kLeft);

  /// The attributes that are whole.
  const Item& root() const { return root_; }
  /// For a deflated file, that of its contents.
  const gdcm::TransferSyntax& syntax() const { return syntax_; }

  /// Throws if it is damaged, or ends within an attribute.
  void require_read() const;
  /// For a file that was read up to its pixels: throws if it is too short for that many bytes of
  /// them. GDCM takes the memory that a header asks for, and fills in what is missing with zeros.
  void require_pixels(double bytes, double frames) const;

 private:
  void read(Tag last, Pixels pixels);

  fs::path path_;
  std::unique_ptr<std::istream> stream_;
  bool has_reached_last_ = false;
  bool has_ended_ = false;  ///< Before that, and where an attribute may end.
  gdcm::TransferSyntax syntax_;
  Item root_;
};

/// By its suffix or its mark. A series may lie among files of other kinds, which GDCM would try to
/// parse too.
bool is_dicom(const fs::path& file);

}  // namespace common::dicom
