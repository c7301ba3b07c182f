#pragma once

#include <string>
#include <string_view>

#include "host/base/files.hpp"
#include "host/base/text.hpp"

namespace toolkit {

/// The contents of a section of a shared library, read without loading it. Throws if the file is
/// not a whole library, which also keeps the dynamic loader from mapping past its end.
std::string read_elf_section(const fs::path& library, std::string_view section);

/// The symbols that it defines for others, and the libraries that it links.
Strings exported_symbols(const fs::path& library);
Strings needed_libraries(const fs::path& library);

}  // namespace toolkit
