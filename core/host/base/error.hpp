#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include <fmt/format.h>

#include "toolkit/abi/base.h"

namespace toolkit {

class Error : public std::runtime_error {
 public:
  Error(tk_status status, const std::string& message) : runtime_error(message), status_(status) {}
  tk_status status() const { return status_; }

 private:
  tk_status status_;
};

template <tk_status Status>
class ErrorOf : public Error {
 public:
  template <class... Arguments>
  explicit ErrorOf(fmt::format_string<Arguments...> format, Arguments&&... arguments)
      : Error(Status, fmt::format(format, std::forward<Arguments>(arguments)...)) {}
};

/// The user can mend it. The message names the file, the place and the remedy.
using InputError = ErrorOf<TK_BAD_INPUT>;
/// A fault of the code or the machine.
using Failure = ErrorOf<TK_FAILED>;
/// The work was asked to stop.
using Cancelled = ErrorOf<TK_CANCELLED>;

/// Throws the class that goes with `status`.
[[noreturn]] void throw_error(tk_status status, const std::string& message);

/// The exception being handled, whatever its type, without LibTorch's backtrace.
Error current_error();

/// Whether memory ran out, in the host, in a plugin or in one of their libraries.
bool is_out_of_memory(const Error& error);

/// Throws the exception being handled. If memory ran out, and nothing has said in which work, the
/// error becomes "out of memory while WORK; CURE".
[[noreturn]] void rethrow_naming(const std::string& work, const std::string& cure);

}  // namespace toolkit
