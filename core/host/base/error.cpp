#include "host/base/error.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <new>

#include <c10/util/Exception.h>

namespace toolkit {
namespace {

constexpr std::string_view kOutOfMemory = "out of memory";
constexpr std::string_view kOutOfMemoryIn = "out of memory while ";

/// Only text crosses the ABI, so each allocator is known by its words: those of the C++ library,
/// LibTorch, NVIDIA's libraries, the C library and the image libraries.
bool tells_of_no_memory(std::string_view message) {
  constexpr std::array<std::string_view, 7> kWords{kOutOfMemory,
                                                   "std::bad_alloc",
                                                   "can't allocate memory",
                                                   "Cannot allocate memory",
                                                   "Insufficient memory",
                                                   "Failed to allocate",
                                                   "_STATUS_ALLOC_FAILED"};
  return std::ranges::any_of(kWords, [&](std::string_view words) {
    return message.find(words) != std::string_view::npos;
  });
}

/// As opposed to a path that the user can mend.
bool is_fault_of_machine(const std::error_code& code) {
  constexpr std::array kCodes{ENOSPC, EDQUOT, EIO, EFBIG, ENOMEM};
  return std::ranges::count(kCodes, code.value()) != 0;
}

}  // namespace

void throw_error(tk_status status, const std::string& message) {
  if (status == TK_BAD_INPUT) throw InputError("{}", message);
  if (status == TK_CANCELLED) throw Cancelled("{}", message);
  throw Failure("{}", message);
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const c10::Error& error) {
    const char* message = error.what_without_backtrace();
    return {TK_FAILED, tells_of_no_memory(message) ? std::string(kOutOfMemory) : message};
  } catch (const std::filesystem::filesystem_error& error) {
    return {is_fault_of_machine(error.code()) ? TK_FAILED : TK_BAD_INPUT,
            fmt::format("{}: {}", error.path1().string(), error.code().message())};
  } catch (const std::bad_alloc&) {
    return {TK_FAILED, std::string(kOutOfMemory)};
  } catch (const std::exception& error) {
    return {TK_FAILED, error.what()};
  } catch (...) {
    return {TK_FAILED, "an exception of unknown type was thrown"};
  }
}

bool is_out_of_memory(const Error& error) {
  return error.status() == TK_FAILED && tells_of_no_memory(error.what());
}

void rethrow_naming(const std::string& work, const std::string& cure) {
  const Error error = current_error();
  if (!is_out_of_memory(error) ||
      std::string_view(error.what()).find(kOutOfMemoryIn) != std::string_view::npos) {
    throw;
  }
  throw Failure("{}{}; {}", kOutOfMemoryIn, work, cure);
}

}  // namespace toolkit
