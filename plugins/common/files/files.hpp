#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace common {

namespace fs = std::filesystem;

/// A dataset's path. Throws if none was given.
fs::path data_path(const std::string& given);

/// Whether a list of classes means none by this name.
bool is_background(std::string name);

std::string read_bytes(const fs::path& path);

/// As UTF-8, without a byte-order mark, and with a line feed at the end of each line. UTF-16 with
/// a byte-order mark is converted, and any other encoding refused.
std::string read_text(const fs::path& path);

/// The lines of a text file, trimmed, whatever ends them. Blank ones are kept.
std::vector<std::string> read_lines(const fs::path& path);

/// Replaces the file only once the new one is whole. Creates its folder.
void write_file(const fs::path& path, std::string_view contents);

/// The files in a folder with that suffix, in any letter case, sorted, without hidden ones.
std::vector<fs::path> files_in(const fs::path& folder, std::string_view suffix);

/// The folders in a folder, sorted, without hidden ones.
std::vector<fs::path> folders_in(const fs::path& folder);
/// The names of what `files_in` gives, in any order.
std::vector<std::string> file_names_in(const fs::path& folder);

/// "val" for its other spellings, "train" for "training" and "test" for "testing".
std::string standard_split_name(const std::string& name);

/// The sub-folders that are named like splits, by their standard names.
std::map<std::string, fs::path> split_folders(const fs::path& root);

/// Whether the suffix is that of an image format.
bool is_image_file(const fs::path& path);

/// A path from an annotation file, which Windows may have written.
fs::path portable_path(std::string text);

/// "path:line" for a place in a file's text.
std::string place_in(const fs::path& path, std::string_view text, size_t offset);

std::string_view trim(std::string_view text);
std::string lowercase(std::string text);
/// A finite number that is all of the text, but for spaces around it.
std::optional<double> parse_number(std::string_view text);
/// The same, if it is whole and has at most 15 digits: "3.0" is 3.
std::optional<int64_t> parse_whole_number(std::string_view text);
/// Empty unless every part is a number.
std::vector<double> parse_numbers(const std::string& text, char separator);
/// The value of text that is only digits, and fits a double exactly.
std::optional<int64_t> parse_id(std::string_view text);

}  // namespace common
