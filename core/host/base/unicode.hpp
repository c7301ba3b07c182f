#pragma once

#include <string>

namespace toolkit {

/// In Unicode's form C, for comparing names: macOS stores an accent apart from its letter. What is
/// not UTF-8 stays as it is.
std::string composed(const std::string& name);

}  // namespace toolkit
