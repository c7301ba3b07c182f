#include "host/run/run_folder.hpp"

#include <map>

#include <fcntl.h>

#include "host/base/error.hpp"
#include "host/base/text.hpp"
#include "host/base/yaml.hpp"
#include "host/recipe/places.hpp"
#include "host/results/workspace.hpp"
#include "host/run/uploader.hpp"

namespace toolkit {
namespace {

constexpr std::string_view kPeriodicPrefix = "epoch-";

fs::path created(fs::path folder) {
  fs::create_directories(folder);
  return folder;
}

/// Of the periodic checkpoints up to `epochs` among the names, all but the newest `keep`.
Strings surplus(const Strings& names, int64_t epochs, int64_t keep) {
  std::map<int64_t, std::string, std::greater<>> newest_first;
  for (const fs::path file : names) {
    const std::string stem = file.stem().string();
    if (!stem.starts_with(kPeriodicPrefix) || file.extension() != ".safetensors") continue;
    const std::optional<int64_t> epoch = parse_int(stem.substr(kPeriodicPrefix.size()));
    if (epoch && *epoch <= epochs) newest_first[*epoch] = file;
  }
  Strings older;
  for (const auto& [epoch, name] : newest_first) {
    if (keep-- <= 0) older.push_back(name);
  }
  return older;
}

}  // namespace

RunFolder::RunFolder(const fs::path& path, Use use)
    : path_(path), lock_(created(path), O_RDONLY | O_DIRECTORY) {
  if (!lock_.try_lock()) {
    throw InputError(
        "{}: another process is training in this folder; wait, or choose another --out",
        path.string());
  }
  if (use == Use::kNew) require_free(path);
  // What a killed process was writing.
  for (const fs::path below : {"", run_layout::kCheckpoints, run_layout::kBestByClass}) {
    for (const fs::path& file : entries_of(path / below)) {
      const fs::path target = AtomicFile::target_of(file);
      if (below.empty() ? run_layout::is_own_name(target.filename())
                        : target.extension() == ".safetensors")
        fs::remove(file);
    }
  }
}

RunFolder::~RunFolder() = default;

void RunFolder::require_free(const fs::path& path) {
  require_no_file(path);
  for (const char* name : run_layout::kOwnNames) {
    if (fs::exists(path / name)) {
      throw InputError(
          "{0}: it holds another run ({1}); choose another --out, or continue that one "
          "with --resume {2}",
          path.string(), name, shell_word(path));
    }
  }
}

fs::path RunFolder::unused(const std::string& name) {
  fs::path path = fs::path("runs") / name;
  for (int count = 2; fs::exists(path); ++count) path = fmt::format("runs/{}-{}", name, count);
  return path;
}

void RunFolder::write_config(const Json& recipe, const Strings& notes) const {
  const fs::path file = path_ / run_layout::kConfig;
  std::string comments;
  for (const std::string& note : notes) comments += "# " + note + "\n";
  if (notes.empty() && is_plain_file(file)) {
    for (const std::string& line : split(read_bytes(file), '\n')) {
      if (!line.starts_with('#')) break;
      comments += line + "\n";
    }
  }
  write_atomically(file, comments + to_yaml(recipe));
}

void RunFolder::keep_last() const {
  std::error_code ignored;
  fs::remove(path_ / run_layout::kPrevious, ignored);
  fs::create_hard_link(path_ / run_layout::kLast, path_ / run_layout::kPrevious, ignored);
}

fs::path RunFolder::periodic(int64_t epochs) const {
  return created(path_ / run_layout::kCheckpoints) /
         fmt::format("{}{:04}.safetensors", kPeriodicPrefix, epochs);
}

fs::path RunFolder::best_of_class(int64_t number, std::string name) const {
  name.resize(std::min<size_t>(name.size(), 100));
  std::ranges::replace_if(
      name, [](unsigned char letter) { return letter <= ' ' || letter == '/'; }, '_');
  return created(path_ / run_layout::kBestByClass) / fmt::format("{}-{}.safetensors", number, name);
}

void RunFolder::prune(int64_t epochs, int64_t keep) const {
  Strings names;
  for (const fs::path& file : fs::directory_iterator(path_ / run_layout::kCheckpoints))
    names.push_back(file.filename());
  for (const std::string& name : surplus(names, epochs, keep))
    fs::remove(path_ / run_layout::kCheckpoints / name);
  if (uploader_)
    uploader_->prune([=](const Strings& remote) { return surplus(remote, epochs, keep); });
}

void RunFolder::start_uploads(Session& session, const std::string& address) {
  const std::string target = address.empty() ? UploadState::of(path_).address : address;
  if (target.empty()) return;
  if (address.empty()) require_given("out", target, path_ / UploadState::kFile, "--out");
  uploader_ = std::make_unique<Uploader>(session, path_, Address(target));
}

void RunFolder::last_was_saved() const {
  if (uploader_) uploader_->saved();
}

std::string RunFolder::finish_uploads() const {
  if (!uploader_) return "";
  uploader_->finish();
  return uploader_->address().text();
}

}  // namespace toolkit
