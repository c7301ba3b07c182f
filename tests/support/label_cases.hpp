#pragma once

#include <string>

namespace toolkit::test {

/// A file or folder below tests/cases.
inline std::string label_case(const std::string& name) {
  return TOOLKIT_SOURCE_FOLDER "/tests/cases/" + name;
}

}  // namespace toolkit::test
