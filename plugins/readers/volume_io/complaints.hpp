#pragma once

#include <string>

namespace volume_io {

/// MetaIO tells of faults only by printing them on the C++ streams. While this lives, what its own
/// thread prints there is kept here instead. Other threads' output goes where it did.
class Complaints {
 public:
  Complaints();
  Complaints(const Complaints&) = delete;
  Complaints& operator=(const Complaints&) = delete;
  ~Complaints();

  /// "" if nothing was printed.
  std::string first_line() const;

 private:
  std::string text_;
  std::string* outer_;
};

}  // namespace volume_io
