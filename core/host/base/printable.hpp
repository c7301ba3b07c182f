#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace toolkit {

enum class Lines : uint8_t { kOne, kSeveral };

/// The text with the characters that a terminal would obey written out as JSON does, such as
/// \u001b, so JSON keeps its meaning. Tabs stay, and so do line feeds if it is of several lines.
std::string printable(std::string_view text, Lines lines);

}  // namespace toolkit
