#include "common/files.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstring>
#include <fstream>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/locale/encoding_utf.hpp>

#include "toolkit/sdk/error.hpp"

namespace common {

std::string read_bytes(const fs::path& path) {
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error) throw tk::BadInput(path.string(), ": cannot read it: ", error.message());
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes))) {
    throw tk::BadInput(path.string(), ": cannot read it: ", std::generic_category().message(errno));
  }
  return bytes;
}

std::string read_text(const fs::path& path) {
  std::string bytes = read_bytes(path);
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  if (bytes.starts_with("\xFE\xFF")) {
    for (size_t i = 0; i + 1 < bytes.size(); i += 2) std::swap(bytes[i], bytes[i + 1]);
  }
  if (!bytes.starts_with("\xFF\xFE")) return bytes;
  std::u16string units(bytes.size() / 2 - 1, u'\0');
  std::memcpy(units.data(), bytes.data() + 2, units.size() * 2);
  return boost::locale::conv::utf_to_utf<char>(units);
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
  const fs::path temporary = path.string() + ".tmp";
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
  std::vector<fs::path> files;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator(folder, absent)) {
    const std::string name = lowercase(entry.path().filename().string());
    if (name.ends_with(suffix) && !name.starts_with('.') && !entry.is_directory(absent)) {
      files.push_back(entry.path());
    }
  }
  std::ranges::sort(files);
  return files;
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
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || !std::isfinite(value)) return std::nullopt;
  return value;
}

std::optional<int64_t> parse_id(std::string_view text) {
  if (text.empty() || text.size() > 15 ||
      text.find_first_not_of("0123456789") != std::string_view::npos) {
    return std::nullopt;
  }
  return std::stoll(std::string(text));
}

}  // namespace common
