#include "host/storage/mirror.hpp"

#include <sys/stat.h>

namespace toolkit {
namespace {

fs::path hidden_beside(const fs::path& copy, const char* suffix) {
  return copy.parent_path() / fmt::format(".{}.{}", copy.filename().string(), suffix);
}

/// The files of a copy, and the server's checksums for them as they were fetched. The note of those
/// saves reading every file for every command.
class LocalCopy {
 public:
  explicit LocalCopy(const fs::path& copy) : copy_(copy), note_(hidden_beside(copy, "checksums")) {}

  /// The names of the files that `remote` does not vouch for.
  Strings doubtful(const Rclone& rclone, const Address& address, const Checksums& remote) const {
    const Checksums noted = fs::exists(note_) ? parse_checksums(read_bytes(note_)) : Checksums();
    std::optional<Checksums> measured;
    const auto has_checksum = [&](const std::string& name, const std::string& checksum) {
      if (const auto found = noted.find(key_of(name)); found != noted.end())
        return found->second == checksum;
      if (!measured) measured = rclone.local_checksums(copy_, address);
      return (*measured)[name] == checksum;
    };
    Strings names = file_names();
    std::erase_if(names, [&](const std::string& name) {
      const auto found = remote.find(name);
      return found != remote.end() && has_checksum(name, found->second);
    });
    return names;
  }

  void note(const Checksums& remote) const {
    std::string text;
    for (const auto& [name, checksum] : remote)
      text += fmt::format("{}  {}\n", checksum, key_of(name));
    write_atomically(note_, text);
  }

 private:
  Strings file_names() const {
    if (fs::is_regular_file(copy_)) return {copy_.filename()};
    Strings names;
    if (!fs::exists(copy_)) return names;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(copy_)) {
      if (entry.is_regular_file()) names.push_back(entry.path().lexically_relative(copy_));
    }
    return names;
  }

  std::string key_of(const std::string& name) const {
    return stamp_of(fs::is_directory(copy_) ? copy_ / name : copy_) + " " + name;
  }

  fs::path copy_;
  fs::path note_;
};

/// Where files arrive before they replace those of the copy.
TemporaryFolder arrivals_for(const fs::path& copy) {
  return TemporaryFolder(hidden_beside(copy, "arriving"));
}

/// The server's own times come with its listing; rclone's take a request for each file.
constexpr const char* kServersTimes = "--use-server-modtime";

/// Returns the names that did not arrive.
Strings fetch_again(const Rclone& rclone, const Address& folder, const fs::path& copy,
                    const Strings& names) {
  if (names.empty()) return {};
  const TemporaryFolder arrivals = arrivals_for(copy);
  write_atomically(arrivals.path() / "names", join(names, "\n") + "\n");
  rclone.download({"copy", kServersTimes,
                   "--files-from-raw=" + fs::absolute(arrivals.path() / "names").string()},
                  folder, arrivals.path() / "files");
  Strings absent;
  for (const std::string& name : names) {
    if (const fs::path arrived = arrivals.path() / "files" / name; fs::is_regular_file(arrived)) {
      fs::rename(arrived, copy / name);
    } else {
      absent.push_back(name);
    }
  }
  return absent;
}

}  // namespace

std::string stamp_of(const fs::path& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) != 0) return "";
  return fmt::format("{}:{}:{}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec);
}

void mirror_file(const Rclone& rclone, const Address& file, const fs::path& copy) {
  if (fs::is_directory(copy)) fs::remove_all(copy);
  const LocalCopy local(copy);
  const Checksums remote = rclone.checksums(file);
  if (!fs::exists(copy) || !local.doubtful(rclone, file, remote).empty()) {
    const TemporaryFolder arrivals = arrivals_for(copy);
    rclone.download({"copyto"}, file, arrivals.path() / "file");
    fs::rename(arrivals.path() / "file", copy);
  }
  local.note(remote);
}

void mirror_folder(const Rclone& rclone, const Address& folder, const fs::path& copy,
                   const Strings& filters) {
  if (fs::is_regular_file(copy)) fs::remove(copy);
  const LocalCopy local(copy);
  // Taken first, so that a change during the transfer shows the next time.
  const Checksums remote = rclone.checksums(folder, filters);
  const Strings absent = fetch_again(rclone, folder, copy, local.doubtful(rclone, folder, remote));
  // They are gone, or have names that rclone spells otherwise. What the filters leave out stays.
  for (const std::string& name : filters.empty() ? absent : Strings()) fs::remove(copy / name);
  Strings command{"sync", kServersTimes, "--ignore-existing"};
  command.insert(command.end(), filters.begin(), filters.end());
  rclone.download(command, folder, copy);
  local.note(remote);
}

}  // namespace toolkit
