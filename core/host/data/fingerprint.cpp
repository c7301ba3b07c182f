#include "host/data/fingerprint.hpp"

#include <memory>
#include <set>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "host/data/pack_index.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

class Listing {
 public:
  /// Stops once it has more than `most` files.
  Listing(Session& session, const Watched& watched, size_t most)
      : session_(session), watched_(watched), most_(most) {
    if (struct stat status{}; ::stat(watched.left_out.c_str(), &status) == 0)
      visited_.emplace(status.st_dev, status.st_ino);
    add(watched.path, "");
  }

  size_t count() const { return files_.size(); }
  std::string names() const { return checksum_of(names_); }

  std::string contents() const {
    const fs::path cache = user_cache_folder();
    const fs::path known = cache / "fingerprints" / checksum_of(names_ + stamps_);
    if (!cache.empty() && is_present(known)) return read_bytes(known);
    std::string checksums;
    for (int64_t i = 0; i < std::ssize(files_); ++i) {
      // A file that cannot be read is no part of the dataset, or is reported by it.
      const bool readable = ::access(files_[i].c_str(), R_OK) == 0;
      checksums += readable ? checksum_of_file(session_, files_[i]) : "unreadable";
      session_.reporter().progress({"Taking the data's fingerprint", i + 1, std::ssize(files_)});
    }
    const std::string checksum = checksum_of(checksums);
    if (!cache.empty()) remember(known, checksum);
    return checksum;
  }

 private:
  static void remember(const fs::path& file, const std::string& checksum) try {
    fs::create_directories(file.parent_path());
    write_atomically(file, checksum);
  } catch (const std::runtime_error&) {
    return;  // It only saves time.
  }

  static bool is_output(const fs::path& folder) {
    return is_packed(folder) ||
           (is_present(folder / run_layout::kConfig) && is_present(folder / run_layout::kLog));
  }

  void add(const fs::path& path, const std::string& name) {
    struct stat status{};
    if (count() > most_ || ::stat(path.c_str(), &status) != 0) return;
    if (S_ISREG(status.st_mode)) {
      files_.push_back(path);
      names_ += fmt::format("{}{}{}\n", name, '\0', status.st_size);
      stamps_ +=
          fmt::format("{} {} {}.{} {}.{}\n", status.st_dev, status.st_ino, status.st_mtim.tv_sec,
                      status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    }
    if (!S_ISDIR(status.st_mode) || (!name.empty() && (!watched_.deep || is_output(path))) ||
        !visited_.emplace(status.st_dev, status.st_ino).second) {
      return;
    }
    session_.throw_if_stopped();
    std::set<std::string> children;
    for (const fs::path& child : entries_of(path)) {
      if (!child.filename().string().starts_with('.')) children.insert(child.filename());
    }
    for (const std::string& child : children) add(path / child, fs::path(name) / child);
  }

  Session& session_;
  const Watched& watched_;
  size_t most_;
  std::set<std::pair<dev_t, ino_t>> visited_;  ///< Links may lead in a circle.
  std::vector<fs::path> files_;
  std::string names_;
  std::string stamps_;
};

}  // namespace

std::string checksum_of_file(const Session& session, const fs::path& file) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       XXH3_freeState);
  XXH3_64bits_reset(state.get());
  File(file, O_RDONLY).read_blocks([&](std::string_view block) {
    session.throw_if_stopped();
    XXH3_64bits_update(state.get(), block.data(), block.size());
  });
  return fmt::format("{:016x}", XXH3_64bits_digest(state.get()));
}

Json fingerprint_of(Session& session, const Watched& watched) {
  const Listing listing(session, watched, SIZE_MAX);
  return {{"files", listing.count()}, {"names", listing.names()}, {"contents", listing.contents()}};
}

bool has_fingerprint(Session& session, const Watched& watched, const Json& fingerprint) {
  const Json& files = member(fingerprint, "files");
  const Listing listing(session, watched, files.is_number_unsigned() ? files.get<size_t>() : 0);
  return member(fingerprint, "names") == listing.names() &&
         member(fingerprint, "contents") == listing.contents();
}

}  // namespace toolkit
