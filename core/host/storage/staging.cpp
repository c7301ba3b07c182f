#include "host/storage/staging.hpp"

#include <chrono>
#include <cstdlib>
#include <thread>

#include <fcntl.h>

#include "host/base/stopwatch.hpp"
#include "host/storage/mirror.hpp"
#include "host/storage/rclone_call.hpp"

namespace toolkit {
namespace {

int64_t wall_clock() { return std::chrono::system_clock::now().time_since_epoch().count(); }

constexpr const char* kStartVariable = "TOOLKIT_STARTED";

/// That of the process which started this one, if it shares its fetches.
const int64_t kProcessStart = parse_int(environment(kStartVariable)).value_or(wall_clock());

/// What a fetch returned that ended while this process ran; otherwise empty.
fs::path recent_result(const fs::path& note) {
  if (!fs::exists(note)) return {};
  const std::string text = read_bytes(note);
  const size_t space = text.find(' ');
  const int64_t ended = parse_int(text.substr(0, space)).value_or(0);
  const fs::path result = text.substr(space + 1);
  return ended >= kProcessStart && ended <= wall_clock() && fs::exists(result) ? result : "";
}

/// A name from an address, which must not lead out of the folder that it is put in.
std::string harmless(const std::string& name) {
  return name.empty() || name == "." || name == ".." ? "_" + name : name;
}

fs::path fetch_file(Monitor& monitor, const Address& file, const fs::path& folder) {
  fs::path copy = folder / harmless(file.filename());
  monitor.reporter().info("Fetching {}", file.text());
  mirror_file(Rclone(monitor), file, copy);
  return copy;
}

fs::path fetch_any(Monitor& monitor, const Address& address, const Strings& choices,
                   const fs::path& folder) {
  const Rclone rclone(monitor);
  if (rclone.is_file(address)) return fetch_file(monitor, address, folder);
  const Strings names = rclone.list(address);
  if (names.empty()) throw InputError("{}: no such file or folder", address.text());
  for (const std::string& choice : choices) {
    if (std::ranges::count(names, choice) != 0)
      return fetch_file(monitor, address / choice, folder);
  }
  if (!choices.empty()) {
    throw InputError("{}: it is a folder with no {}; name a file in it", address.text(),
                     join(choices, " or "));
  }
  fs::path copy = folder / harmless(address.filename());
  monitor.reporter().info("Fetching {} into {}", address.text(), copy.string());
  mirror_folder(rclone, address, copy);
  return copy;
}

}  // namespace

void wait_for_lock(const File& file, Monitor& monitor, const std::string& waiting_for) {
  bool said = false;
  for (const Stopwatch watch; !file.try_lock();) {
    monitor.throw_if_stopped();
    if (watch.seconds() > 2 && !std::exchange(said, true))
      monitor.reporter().info("Waiting for another process, which is {}", waiting_for);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

fs::path fetch_once(Monitor& monitor, const Address& address, const std::string& purpose,
                    const std::function<fs::path(const fs::path& folder)>& fetch) {
  if (user_cache_folder().empty()) {
    throw InputError("{}: there is no cache folder to fetch it into; set HOME or XDG_CACHE_HOME",
                     address.text());
  }
  const std::string key = join({address.text(), server_of(address), purpose}, "\n");
  const fs::path folder = user_cache_folder() / "storage" / checksum_of(key);
  fs::create_directories(folder);
  const File lock(folder.string() + ".lock", O_RDWR | O_CREAT);
  wait_for_lock(lock, monitor, "fetching " + address.text());

  const fs::path note = folder.string() + ".fetched";
  fs::path result = recent_result(note);
  if (!result.empty()) return result;
  fs::remove(note);
  result = fetch(folder);
  write_atomically(note, fmt::format("{} {}", wall_clock(), result.string()));
  return result;
}

void share_fetches_with_children() {
  setenv(kStartVariable, std::to_string(kProcessStart).c_str(), /*overwrite=*/1);
}

fs::path staged(Monitor& monitor, const std::string& place, const Strings& choices) {
  if (!is_remote(place)) return place;
  const Address address(place);
  return fetch_once(monitor, address, join(choices), [&](const fs::path& folder) {
    return fetch_any(monitor, address, choices, folder);
  });
}

fs::path local_counterpart(const Address& address) {
  fs::path path = fs::path("runs") / address.name().substr(address.name().starts_with(':') ? 1 : 0);
  for (const fs::path& part : fs::path(address.path()).relative_path()) path /= harmless(part);
  return path;
}

Destination::Destination(Monitor& monitor, const std::string& place)
    : monitor_(monitor), local_(place) {
  if (!is_remote(place)) return;
  const Address& address = address_.emplace(place);
  Rclone(monitor).is_file(address);
  // A new folder, so that nothing older is uploaded over what is there.
  std::string folder = "toolkit-out-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    throw InputError(
        "{}: the results are written to the current folder first, which cannot be "
        "done; change to another",
        address.text());
  }
  local_ = fs::path(folder) / harmless(address.filename());
}

Destination::~Destination() {
  if (!address_) return;
  std::error_code ignored;
  const fs::path folder = local_.parent_path();
  const bool has_results =
      std::any_of(fs::recursive_directory_iterator(folder, ignored), {},
                  [&](const fs::directory_entry& entry) { return !entry.is_directory(ignored); });
  if (!has_results) {
    fs::remove_all(folder, ignored);
  } else if (!has_named_local_) {
    monitor_.reporter().info("What was written is in {}, and was not uploaded to {}",
                             local_.string(), address_->text());
  }
}

void Destination::deliver() const {
  if (!address_ || !fs::exists(local_)) return;
  try {
    Rclone(monitor_).upload({"copyto"}, local_, *address_);
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    has_named_local_ = true;
    throw Failure("cannot upload to {}; the results are in {}", error.what(), local_.string());
  }
  fs::remove_all(local_);
}

}  // namespace toolkit
