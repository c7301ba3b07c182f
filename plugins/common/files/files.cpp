#include "common/files/files.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstring>
#include <fstream>
#include <memory>
#include <set>
#include <sstream>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <dirent.h>
#include <simdjson.h>
#include <unistd.h>

#include "toolkit/sdk/error.hpp"

namespace common {
namespace {

/// Parsers that read in blocks want room behind the text, and then need not copy it.
constexpr size_t kSpareBytes = 64;

std::string to_utf8(std::string bytes, const fs::path& path) {
  if (const bool big_endian = bytes.starts_with("\xFE\xFF");
      big_endian || bytes.starts_with("\xFF\xFE")) {
    std::u16string units(bytes.size() / 2, u'\0');
    std::memcpy(units.data(), bytes.data(), units.size() * 2);
    if (big_endian) swab(bytes.data(), units.data(), std::ssize(units) * 2);
    bytes = boost::locale::conv::utf_to_utf<char>(units);
  }
  if (bytes.find('\0') != std::string::npos || !simdjson::validate_utf8(bytes))
    throw tk::BadInput(path.string(), ": it is not text in UTF-8; save it as UTF-8");
  while (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  return bytes;
}

/// What file managers and archivers leave behind.
bool is_clutter(const std::string& name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir" || name == "Thumbs.db" ||
         name == "desktop.ini";
}

/// A std::filesystem::path for each of 100,000 entries would take most of the time.
std::vector<std::string> visible_names(const fs::path& folder, bool folders) {
  const auto close = [](DIR* open) { closedir(open); };
  const std::unique_ptr<DIR, decltype(close)> listing(opendir(folder.c_str()));
  std::vector<std::string> names;
  std::error_code absent;
  while (const dirent* entry = listing ? readdir(listing.get()) : nullptr) {
    const bool is_folder = entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN
                               ? fs::is_directory(folder / entry->d_name, absent)
                               : entry->d_type == DT_DIR;
    if (is_folder == folders && !is_clutter(entry->d_name)) names.emplace_back(entry->d_name);
  }
  return names;
}

std::vector<fs::path> visible_entries(const fs::path& folder, bool folders) {
  std::vector<std::string> names = visible_names(folder, folders);
  std::ranges::sort(names);
  std::vector<fs::path> entries;
  entries.reserve(names.size());
  for (const std::string& name : names) entries.push_back(folder / name);
  return entries;
}

}  // namespace

std::string read_bytes(const fs::path& path) {
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error) throw tk::BadInput(path.string(), ": cannot read it: ", error.message());
  std::string bytes;
  bytes.reserve(size + kSpareBytes);
  bytes.resize(size);
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    throw tk::BadInput(path.string(), ": cannot read it: ", std::generic_category().message(errno));
  }
  return bytes;
}

std::string read_text(const fs::path& path) {
  if (std::error_code absent; fs::file_size(path, absent) > UINT32_MAX && !absent)
    throw tk::BadInput(path.string(), ": a text file may have at most 4 GiB; divide it");
  std::string text = to_utf8(read_bytes(path), path);
  for (size_t at = 0; (at = text.find('\r', at)) != std::string::npos; ++at) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
  return text;
}

std::vector<std::string> read_lines(const fs::path& path) {
  const std::string text = read_text(path);
  std::vector<std::string> lines;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of("\r\n", start), text.size());
    lines.emplace_back(trim(std::string_view(text).substr(start, end - start)));
    start = end + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1);
  }
  return lines;
}

void write_file(const fs::path& path, std::string_view contents) {
  fs::create_directories(path.parent_path());
  const fs::path temporary = tk::concat(path.string(), ".", ::gettid(), ".tmp");
  std::ofstream file(temporary, std::ios::binary);
  file << contents;
  file.close();
  if (!file) {
    const std::string cause = std::generic_category().message(errno);
    std::error_code ignored;
    fs::remove(temporary, ignored);
    throw tk::Error(TK_FAILED, tk::concat(path.string(), ": cannot write it: ", cause));
  }
  fs::rename(temporary, path);
}

std::vector<fs::path> files_in(const fs::path& folder, std::string_view suffix) {
  std::vector<fs::path> files = visible_entries(folder, false);
  std::erase_if(files,
                [&](const fs::path& file) { return !lowercase(file.string()).ends_with(suffix); });
  return files;
}

std::vector<std::string> file_names_in(const fs::path& folder) {
  return visible_names(folder, false);
}

std::vector<fs::path> folders_in(const fs::path& folder) { return visible_entries(folder, true); }

std::string standard_split_name(const std::string& name) {
  const std::string lower = lowercase(name);
  if (lower == "val" || lower == "valid" || lower == "validation" || lower == "eval") return "val";
  if (lower == "train" || lower == "training") return "train";
  return lower == "test" || lower == "testing" ? "test" : name;
}

std::map<std::string, fs::path> split_folders(const fs::path& root) {
  std::map<std::string, fs::path> folders;
  for (const fs::path& folder : folders_in(root)) {
    const std::string name = folder.filename().string();
    const std::string split = standard_split_name(name);
    if (split != "train" && split != "val" && split != "test") continue;
    // Of two spellings of one split, the standard one has its name, and the other keeps its own.
    const bool has_rival =
        name != split && (fs::is_directory(root / split) || folders.contains(split));
    folders[has_rival ? name : split] = folder;
  }
  return folders;
}

bool is_background(std::string name) {
  std::erase(name, '_');
  return lowercase(name) == "background" || lowercase(name) == "bg";
}

fs::path data_path(const std::string& given) {
  if (given.empty()) throw tk::BadInput("this dataset format reads files; pass --data PATH");
  return given;
}

bool is_image_file(const fs::path& path) {
  static const std::set<std::string> suffixes{".jpg",  ".jpeg", ".jfif", ".png", ".bmp", ".tif",
                                              ".tiff", ".webp", ".ppm",  ".pgm", ".gif"};
  return suffixes.contains(lowercase(path.extension().string()));
}

fs::path portable_path(std::string text) {
  std::ranges::replace(text, '\\', '/');
  return text;
}

std::string place_in(const fs::path& path, std::string_view text, size_t offset) {
  return tk::concat(path.string(), ":", std::ranges::count(text.substr(0, offset), '\n') + 1);
}

std::string_view trim(std::string_view text) {
  const auto is_space = [](char letter) {
    return std::isspace(static_cast<unsigned char>(letter)) != 0;
  };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::string lowercase(std::string text) {
  boost::algorithm::to_lower(text, std::locale::classic());
  return text;
}

std::optional<double> parse_number(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::optional<int64_t> parse_whole_number(std::string_view text) {
  const std::optional<double> number = parse_number(text);
  if (!number || *number != std::trunc(*number) || std::abs(*number) >= 1e15) return std::nullopt;
  return static_cast<int64_t>(*number);
}

std::vector<double> parse_numbers(const std::string& text, char separator) {
  std::vector<double> numbers;
  std::istringstream parts(text);
  for (std::string part; std::getline(parts, part, separator);) {
    const std::optional<double> number = parse_number(part);
    if (!number) return {};
    numbers.push_back(*number);
  }
  return numbers;
}

std::optional<int64_t> parse_id(std::string_view text) {
  if (text.empty() || text.size() > 15 ||
      text.find_first_not_of("0123456789") != std::string_view::npos) {
    return std::nullopt;
  }
  return std::stoll(std::string(text));
}

}  // namespace common
