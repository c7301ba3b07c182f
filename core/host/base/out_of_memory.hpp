#pragma once

#include <string>

#include "host/base/error.hpp"

namespace toolkit {

/// Whether memory ran out, in the host, in a plugin or in one of their libraries.
bool is_out_of_memory(const Error& error);

/// Throws the exception being handled. If memory ran out, and nothing has said in which work, the
/// error becomes "out of memory while WORK; CURE".
[[noreturn]] void rethrow_naming(const std::string& work, const std::string& cure);

}  // namespace toolkit
