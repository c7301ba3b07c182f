#pragma once

#include <string>
#include <string_view>

#include "host/base/files.hpp"

namespace toolkit {

/// The contents of a section of a shared library, read without loading it. Throws if the file is
/// not a whole library, which also keeps the dynamic loader from mapping past its end.
std::string read_elf_section(const fs::path& library, std::string_view section);

}  // namespace toolkit
