#include "host/infer/inputs.hpp"

#include <algorithm>

namespace toolkit {
namespace {

bool is_same(const fs::path& a, const fs::path& b) {
  std::error_code absent;
  return fs::equivalent(a, b, absent);
}

std::vector<fs::path> readable_below(const Session& session, const fs::path& folder,
                                     const fs::path& out) {
  std::vector<fs::path> found;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    if (entry->path().filename().string().starts_with('.') || is_same(entry->path(), out)) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory() && session.can_read(entry->path())) {
      found.push_back(entry->path());
    }
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace

std::vector<InputFile> find_inputs(const Session& session, const std::vector<fs::path>& inputs,
                                   const fs::path& out) {
  std::vector<InputFile> files;
  for (const fs::path& input : inputs) {
    if (!fs::exists(input)) throw InputError("{}: no such file or folder", input.string());
    if (!fs::is_directory(input)) {
      files.push_back({input, input.filename()});
      continue;
    }
    if (is_same(input, out)) {
      throw InputError("{}: it is both an input and --out; choose another folder for the results",
                       input.string());
    }
    const std::vector<fs::path> found = readable_below(session, input, out);
    if (found.empty()) throw InputError("{}: it holds no file that a reader takes", input.string());
    for (const fs::path& path : found) files.push_back({path, path.lexically_relative(input)});
  }
  return files;
}

}  // namespace toolkit
