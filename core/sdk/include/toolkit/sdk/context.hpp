// The context of the running callback. The SDK keeps it in a thread-local, so that `relu(x)` needs
// no extra argument; SDK calls therefore work only on the thread that the host called.
#pragma once

#include <exception>
#include <string>
#include <utility>

#include "toolkit/sdk/error.hpp"

namespace tk {
namespace detail {

inline const tk_host* host = nullptr;
inline thread_local tk_context* current_context = nullptr;

/// Runs `body` as a callback: installs the context, and turns exceptions into a status.
template <class Body>
tk_status guarded(tk_context* context, Body&& body) noexcept {
  tk_context* const outer = std::exchange(current_context, context);
  tk_status status = TK_OK;
  try {
    std::forward<Body>(body)();
  } catch (const Error& error) {
    status = host->context->fail(context, error.status(), error.what());
  } catch (const std::exception& error) {
    status = host->context->fail(context, TK_FAILED, error.what());
  } catch (...) {
    status = host->context->fail(context, TK_FAILED, "an exception of unknown type was thrown");
  }
  current_context = outer;
  return status;
}

}  // namespace detail

inline const tk_host& host() { return *detail::host; }

inline tk_context* context() {
  if (detail::current_context == nullptr) {
    throw Error(TK_FAILED, "the SDK was used outside a call from the host, or on another thread");
  }
  return detail::current_context;
}

/// Throws if a host function failed.
inline void check(tk_status status) {
  if (status != TK_OK) throw Error(status, host().context->error(context()));
}

inline void log(tk_severity severity, const std::string& message) {
  host().context->log(context(), severity, message.c_str());
}

inline void report_problem(tk_severity severity, const std::string& place,
                           const std::string& message) {
  host().context->report_problem(context(), severity, place.c_str(), message.c_str());
}

inline void throw_if_cancelled() {
  if (host().context->cancelled(context())) throw Error(TK_CANCELLED, "cancelled");
}

}  // namespace tk
