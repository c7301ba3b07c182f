#include "host/infer/inputs.hpp"

#include <algorithm>

#include "host/base/error.hpp"
#include "host/base/text.hpp"

namespace toolkit {
namespace {

bool is_same(const fs::path& a, const fs::path& b) {
  std::error_code absent;
  return fs::equivalent(a, b, absent);
}

std::vector<fs::path> files_below(const fs::path& folder, const fs::path& out,
                                  const FileFilter& wanted, Reporter& reporter) {
  std::vector<fs::path> found;
  Strings others;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    if (entry->path().filename().string().starts_with('.') || is_same(entry->path(), out)) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory() && wanted(entry->path())) {
      found.push_back(entry->path());
    } else if (!entry->is_directory() || entry->is_symlink()) {
      others.push_back(entry->path().string());
    }
  }
  std::ranges::sort(others);
  if (!others.empty())
    reporter.info("Passing over what is of no readable kind: {}", join_some(others));
  std::ranges::sort(found);
  return found;
}

}  // namespace

std::vector<InputFile> find_inputs(const std::vector<fs::path>& inputs, const fs::path& out,
                                   const FileFilter& wanted, Reporter& reporter) {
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
    const std::vector<fs::path> found = files_below(input, out, wanted, reporter);
    if (found.empty()) throw InputError("{}: it holds no file of a readable kind", input.string());
    for (const fs::path& path : found) files.push_back({path, path.lexically_relative(input)});
  }
  return files;
}

}  // namespace toolkit
