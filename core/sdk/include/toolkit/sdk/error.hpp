#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

#include "toolkit/abi.h"

namespace tk {

/// Its arguments, streamed into one string.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

/// Any exception may leave a component's method; this one also chooses the status.
class Error : public std::runtime_error {
 public:
  Error(tk_status status, const std::string& message) : runtime_error(message), status_(status) {}
  tk_status status() const { return status_; }

 private:
  tk_status status_;
};

/// A fault that the user can mend. Name the file, the place and the remedy.
class BadInput : public Error {
 public:
  template <class... Parts>
  explicit BadInput(const Parts&... parts) : Error(TK_BAD_INPUT, concat(parts...)) {}
};

}  // namespace tk
