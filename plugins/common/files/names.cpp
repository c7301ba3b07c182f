#include "common/files/names.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>

#include <boost/algorithm/string/join.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <utf8proc.h>

#include "toolkit/sdk/context.hpp"

namespace common {
namespace {

constexpr size_t kMostNamesShown = 8;

std::string normalized(const std::string& name, int options) {
  utf8proc_uint8_t* bytes = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(name.data()), std::ssize(name), &bytes,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | options));
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(bytes, std::free);
  return size < 0 ? name : std::string(bytes, bytes + size);
}

}  // namespace

std::string composed(const std::string& name) {
  return boost::replace_all_copy(normalized(name, 0), "\u00A0", " ");
}

std::string folded(const std::string& name) {
  return std::string(trim(normalized(name, UTF8PROC_CASEFOLD | UTF8PROC_LUMP)));
}

std::optional<fs::path> find_file(const fs::path& folder, const std::string& name) {
  if (std::error_code absent; fs::is_regular_file(folder / name, absent)) return folder / name;
  std::vector<std::string> found = file_names_in(folder);
  std::erase_if(found, [&](const std::string& other) { return lowercase(other) != name; });
  return found.empty() ? std::nullopt : std::optional(folder / std::ranges::min(found));
}

std::vector<std::string> read_name_list(const fs::path& file) {
  std::vector<std::string> names = read_lines(file);
  std::erase_if(names,
                [](const std::string& name) { return name.empty() || name.starts_with("# "); });
  if (names.empty()) tk::report_problem(TK_WARNING, file, "the list is empty");
  return names;
}

std::string some_of(const std::vector<std::string>& names) {
  if (names.size() <= kMostNamesShown) return boost::join(names, ", ");
  return tk::concat(some_of({names.begin(), names.begin() + kMostNamesShown}), " and ",
                    names.size() - kMostNamesShown, " more");
}

}  // namespace common
