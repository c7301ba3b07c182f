#include "host/base/error.hpp"

#include <filesystem>
#include <new>

#include <c10/util/Exception.h>

namespace toolkit {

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
    return {TK_FAILED, error.what_without_backtrace()};
  } catch (const std::filesystem::filesystem_error& error) {
    return {TK_BAD_INPUT, fmt::format("{}: {}", error.path1().string(), error.code().message())};
  } catch (const std::bad_alloc&) {
    return {TK_FAILED, "out of memory"};
  } catch (const std::exception& error) {
    return {TK_FAILED, error.what()};
  } catch (...) {
    return {TK_FAILED, "an exception of unknown type was thrown"};
  }
}

}  // namespace toolkit
