#pragma once

#include "host/base/error.hpp"
#include "host/base/files.hpp"

namespace toolkit {

/// Throws `error`, which says why a checkpoint cannot be read. If its run has another that is
/// whole, the message names the newest, as the value of `flag`; for "--resume", the newest that
/// resumes.
[[noreturn]] void offer_fallback(const fs::path& checkpoint, const Error& error,
                                 const std::string& flag);

}  // namespace toolkit
