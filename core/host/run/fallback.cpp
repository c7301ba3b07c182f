#include "host/run/fallback.hpp"

#include "host/base/text.hpp"
#include "host/weights/checkpoint.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

/// Null if the file is not a whole checkpoint.
Json progress_of(const fs::path& file) try {
  return load_checkpoint(file).progress;
} catch (const InputError&) {
  return nullptr;
}

/// Of the periodic ones, only the newest that is whole.
std::map<fs::path, Json> whole_checkpoints(const fs::path& run) {
  std::map<fs::path, Json> whole;
  const auto add = [&](const fs::path& file) {
    Json progress = progress_of(file);
    return !progress.is_null() && whole.emplace(file, std::move(progress)).second;
  };
  for (const char* name : {run_layout::kLast, run_layout::kPrevious, run_layout::kBest})
    add(run / name);
  std::vector<fs::path> periodic(entries_of(run / run_layout::kCheckpoints), {});
  std::ranges::sort(periodic, std::greater(),
                    [](const fs::path& file) { return std::pair(file.native().size(), file); });
  for (const fs::path& file : periodic) {
    if (file.extension() == ".safetensors" && add(file)) break;
  }
  return whole;
}

}  // namespace

void offer_fallback(const fs::path& checkpoint, const Error& error, const std::string& flag) {
  std::pair<int64_t, fs::path> newest{-1, {}};
  const std::optional<fs::path> run = run_layout::of_checkpoint(checkpoint);
  if (run && checkpoint.extension() == ".safetensors") {
    for (const auto& [file, progress] : whole_checkpoints(*run)) {
      if (flag != "--resume" || progress.value("resumable", false))
        newest = std::max(newest, {progress.value("step", int64_t{0}), file.lexically_normal()});
    }
  }
  if (newest.first < 0) throw_error(error.status(), error.what());
  throw InputError("{}. Its run's newest whole checkpoint is from step {}: pass {} {}",
                   error.what(), newest.first, flag, shell_word(newest.second));
}

}  // namespace toolkit
