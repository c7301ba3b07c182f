#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace toolkit {

using Strings = std::vector<std::string>;

std::string_view trim(std::string_view text);
std::string lowercase(std::string text);

/// The trimmed pieces between separators; none for blank text.
Strings split(std::string_view text, char separator);
std::string join(const Strings& parts, std::string_view separator = ", ");

/// Whether a dotted name is one of `scopes`, or below one.
bool is_within(const std::string& name, const Strings& scopes);

/// As one word of a command that we print for the user to paste.
std::string shell_word(const std::string& text);

/// "a, b, c and 4 more".
std::string join_some(const Strings& parts, size_t most = 3);

/// "; did you mean 'x'?" if a candidate is close to `word`, else "".
std::string suggestion(const std::string& word, const Strings& candidates);

/// Each takes the whole text, or nothing.
std::optional<int64_t> parse_int(std::string_view text);
std::optional<double> parse_float(std::string_view text);

/// Seconds in "90", "90s", "30m", "1.5h", "2d" or "1h30m".
std::optional<double> parse_duration(std::string_view text);

/// "0:01:05", or from a day on "1 day, 2:03:04".
std::string format_duration(double seconds);

/// "12,703,542".
std::string format_count(int64_t count);

/// A text file's contents without a byte-order mark or lone carriage returns. Converts UTF-16
/// that has such a mark.
std::string decode_text(const std::string& bytes);

enum class Lines : uint8_t { kOne, kSeveral };

/// The text with the characters that a terminal would obey written out as JSON does, such as
/// \u001b, so JSON keeps its meaning. Tabs stay, and so do line feeds if it is of several lines.
std::string printable(std::string_view text, Lines lines);

/// In Unicode's form C, for comparing names: macOS stores an accent apart from its letter. What is
/// not UTF-8 stays as it is.
std::string composed(const std::string& name);

/// XXH3 of 64 bits, in hexadecimal.
std::string checksum_of(std::string_view bytes);

}  // namespace toolkit
