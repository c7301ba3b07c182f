#include "host/infer/inputs.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <unistd.h>

#include "host/base/address.hpp"
#include "host/base/error.hpp"
#include "host/base/text.hpp"
#include "host/results/guard.hpp"

namespace toolkit {
namespace {

std::vector<fs::path> files_below(const fs::path& folder, const fs::path& out,
                                  const FileFilter& wanted, Reporter& reporter) {
  std::set<fs::path> found;
  Strings others;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    const bool holds_more = is_folder(entry->path());
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (is_same_file(entry->path(), out)) {
      entry.disable_recursion_pending();
      reporter.info("Passing over {}, which is --out", entry->path().string());
    } else if (holds_more && access(entry->path().c_str(), R_OK | X_OK) != 0) {
      entry.disable_recursion_pending();
      reporter.warn("{}: the folder may not be read, and is passed over", entry->path().string());
    } else if (const Use use = holds_more ? Use::kNone : wanted(entry->path()); use != Use::kNone) {
      found.insert(use == Use::kAlone ? entry->path() : entry->path().parent_path());
    } else if (!holds_more || entry->is_symlink()) {
      others.push_back(entry->path().string());
    }
  }
  std::ranges::sort(others);
  if (!others.empty())
    reporter.info("Passing over what is of no readable kind: {}", join_some(others));
  return {found.begin(), found.end()};
}

/// Absolute, and without a slash at the end.
fs::path full_path(const fs::path& path) {
  return (fs::absolute(path) / "").lexically_normal().parent_path();
}

void tell_apart(std::vector<InputFile>& files) {
  std::map<fs::path, std::vector<InputFile*>> by_name;
  for (InputFile& file : files) by_name[file.name].push_back(&file);
  for (const auto& [name, namesakes] : by_name) {
    if (namesakes.size() < 2) continue;
    fs::path shared = full_path(namesakes.front()->path).parent_path();
    for (const InputFile* file : namesakes) {
      while (*full_path(file->path).lexically_relative(shared).begin() == "..")
        shared = shared.parent_path();
    }
    for (InputFile* file : namesakes) file->name = full_path(file->path).lexically_relative(shared);
  }
}

}  // namespace

std::vector<InputFile> find_inputs(const std::vector<fs::path>& inputs, Guard& guard,
                                   const FileFilter& wanted, Reporter& reporter) {
  std::vector<InputFile> files;
  for (const fs::path& given : inputs) {
    const fs::path input = guard.fetch_input(given);
    const fs::path& out = guard.folder_among_inputs();
    // Among several, it is one more input that cannot be read.
    if (inputs.size() == 1 && !fs::exists(input))
      throw InputError("{}: no such file or folder", input.string());
    if (!is_folder(input)) {
      files.push_back({input, input.filename()});
      continue;
    }
    if (is_same_file(input, out)) {
      throw InputError("{}: it is both an input and --out; choose another folder for the results",
                       public_form(given));
    }
    const std::vector<fs::path> found = files_below(input, out, wanted, reporter);
    if (found.empty() && inputs.size() == 1)
      throw InputError("{}: it holds no file of a readable kind", input.string());
    if (found.empty()) files.push_back({input, full_path(input).filename()});
    for (const fs::path& path : found) {
      const fs::path name = path.lexically_relative(input);
      files.push_back({path, name == "." ? full_path(input).filename() : name});
    }
  }
  for (const InputFile& file : files) guard.protect_source(file.path);
  tell_apart(files);
  return files;
}

}  // namespace toolkit
