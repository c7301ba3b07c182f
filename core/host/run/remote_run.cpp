#include "host/run/remote_run.hpp"

#include <fcntl.h>

#include "host/base/json.hpp"
#include "host/recipe/places.hpp"
#include "host/storage/lease.hpp"
#include "host/storage/staging.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

UploadState parse_state(const std::string& text, const std::string& file) {
  const std::optional<UploadState> state = UploadState::parse(text);
  if (!state) throw InputError("{}: the file is damaged; remove it", file);
  return *state;
}

/// The local folder's run is the remote one's, or an earlier or later state of it.
bool is_same_run(const UploadState& local, const Address& address, const UploadState& remote) {
  return local.address == address.text() && (local.run == remote.run || local.run.empty());
}

[[noreturn]] void refuse_occupied(const Address& address) {
  throw InputError(
      "{0}: it holds another run; choose another --out, or continue that one with --resume {1}",
      address.text(), shell_word(address.text()));
}

[[noreturn]] void refuse_diverged(const fs::path& folder, const Address& address) {
  throw InputError(
      "{0}: it and {1} have each gone on without the other; move the folder away to continue {1}, "
      "or resume the folder with another --out",
      folder.string(), address.text());
}

/// The folder of the run that a checkpoint is in, if it is in one.
Address run_around(const Address& file) {
  const Address folder = file.parent();
  return folder.filename() == run_layout::kCheckpoints ? folder.parent() : folder;
}

/// Brings the local folder up to the remote one.
void pull(Session& session, const Address& address, const UploadState& remote,
          const fs::path& folder) {
  fs::create_directories(folder);
  // Whoever trains there has the latest already.
  if (!File(folder, O_RDONLY | O_DIRECTORY).try_lock()) return;
  UploadState local = UploadState::of(folder);
  if (!fs::exists(folder / run_layout::kLast)) {
    local = {remote.run, -1, address.text()};
    local.write(folder);
  } else if (!is_same_run(local, address, remote)) {
    throw InputError("{}: it holds another run than {}, which belongs there; move it away",
                     folder.string(), address.text());
  } else if (!local.builds_on(remote) && !remote.builds_on(local)) {
    refuse_diverged(folder, address);
  } else if (!remote.builds_on(local)) {
    session.reporter().info("{} has a later checkpoint than {}, so that one is taken",
                            folder.string(), address.text());
    return;
  }
  session.reporter().info("Fetching {} into {}", address.text(), folder.string());
  Strings command{"copy", "--max-depth=1", fmt::format("--exclude=/{}", UploadState::kFile),
                  "--exclude=/lease-*"};
  // At the same save, the local files can only be the later ones. Nothing is known of a run that
  // was uploaded by other means.
  if (!remote.run.empty() && local.builds_on(remote)) command.emplace_back("--ignore-existing");
  const Rclone rclone(session);
  rclone.download(command, address, folder);
  // These hold the scores that later weights must beat.
  if (!rclone.list(address / run_layout::kBestByClass).empty()) {
    rclone.download(command, address / run_layout::kBestByClass, folder / run_layout::kBestByClass);
  }
  UploadState{remote.run, remote.saves, address.text(), remote.jobs}.write(folder);
}

fs::path fetch_remote_run(Session& session, const Address& address, const fs::path& cache) {
  const Rclone rclone(session);
  const bool is_file = rclone.is_file(address);
  const Address run = is_file ? run_around(address) : address;
  const bool is_periodic = is_file && address.parent().filename() == run_layout::kCheckpoints;

  const std::optional<UploadState> remote = remote_state(rclone, run);
  if (!remote && !is_file) {
    throw InputError("{}: no run is there; --resume takes a run's folder, or a checkpoint in it",
                     address.text());
  }
  if (remote) remember_place("out", run.text());
  if (remote) pull(session, run, *remote, local_counterpart(run));
  fs::path local = remote ? local_counterpart(address) : cache / run_layout::kLast;
  if (!remote || is_periodic) rclone.download({"copyto"}, address, local);
  return local;
}

}  // namespace

std::optional<UploadState> UploadState::parse(const std::string& text) try {
  const Json state = Json::parse(text);
  return UploadState{state.at("run"), state.at("saves"), state.value("address", ""),
                     state.value("jobs", std::map<std::string, int64_t>())};
} catch (const Json::exception&) {
  return std::nullopt;
}

UploadState UploadState::of(const fs::path& folder) {
  const fs::path file = folder / kFile;
  return fs::exists(file) ? parse_state(read_text(file), file) : UploadState();
}

bool UploadState::builds_on(const UploadState& other) const {
  return saves >= other.saves && std::ranges::all_of(other.jobs, [&](const auto& job) {
           const auto own = jobs.find(job.first);
           return own != jobs.end() && own->second >= job.second;
         });
}

void UploadState::write(const fs::path& folder) const {
  Json state{{"run", run}, {"saves", saves}, {"jobs", jobs}};
  if (!address.empty()) state["address"] = address;
  write_atomically(folder / kFile, to_text(state) + "\n");
}

std::optional<UploadState> remote_state(const Rclone& rclone, const Address& folder) {
  const Strings names = rclone.list(folder);
  if (std::ranges::none_of(names, run_layout::is_own_name)) return std::nullopt;
  if (std::ranges::count(names, UploadState::kFile) == 0) return UploadState();
  const Address file = folder / UploadState::kFile;
  return parse_state(rclone.read(file), file.text());
}

void require_same_run(const fs::path& folder, const Address& address,
                      const std::optional<UploadState>& remote) {
  if (!remote) return;
  const UploadState local = UploadState::of(folder);
  if (!is_same_run(local, address, *remote)) refuse_occupied(address);
  if (local.builds_on(*remote)) return;
  if (!remote->builds_on(local)) refuse_diverged(folder, address);
  throw InputError("{0}: the run has gone on since {1} was written; continue with --resume {2}",
                   address.text(), folder.string(), shell_word(address.text()));
}

void require_idle_run(Session& session, const std::string& resume) {
  if (!is_remote(resume)) return;
  const Address address(resume);
  Lease::require_free(session, Rclone(session).is_file(address) ? run_around(address) : address);
}

fs::path fetch_run(Session& session, const std::string& resume) {
  if (!is_remote(resume)) return resume;
  const Address address(resume);
  return fetch_once(
      session, address, "run in " + fs::current_path().string(),
      [&](const fs::path& cache) { return fetch_remote_run(session, address, cache); });
}

fs::path place_run(Session& session, const std::string& out, const fs::path& resume) {
  if (!is_remote(out)) return out;
  const Address address(out);
  if (!resume.empty()) {
    const std::optional<fs::path> own =
        fs::is_directory(resume) ? resume : run_layout::of_checkpoint(resume);
    if (own && UploadState::of(*own).address == address.text()) return *own;
  }
  const Rclone rclone(session);
  if (rclone.is_file(address))
    throw InputError("{}: it is a file; --out takes a folder", address.text());
  if (remote_state(rclone, address)) refuse_occupied(address);
  return local_counterpart(address);
}

}  // namespace toolkit
