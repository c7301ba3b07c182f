#include "host/run/uploader.hpp"

#include "host/run/run_folder.hpp"
#include "host/storage/mirror.hpp"

namespace toolkit {
namespace {

constexpr const char* kOutbox = ".upload";
constexpr const char* kLeaseDraft = ".lease";
constexpr int kFinalAttempts = 3;
constexpr std::chrono::seconds kFirstPause{1};
constexpr std::chrono::seconds kLongestPause{60};

/// Checkpoints are replaced and never changed, so a link keeps one as it is. Logs grow.
void set_aside(const fs::path& file, const fs::path& copy) {
  fs::create_directories(copy.parent_path());
  std::error_code no_links;
  if (file.extension() == ".safetensors") fs::create_hard_link(file, copy, no_links);
  if (fs::exists(copy)) return;
  const fs::file_time_type time = fs::last_write_time(file);
  fs::copy_file(file, copy);
  fs::last_write_time(copy, time);
}

/// As the run of a detector within another's folder does.
bool uploads_itself(const fs::path& folder) { return is_present(folder / UploadState::kFile); }

}  // namespace

Uploader::Uploader(Session& session, fs::path folder, Address address)
    : reporter_(session.reporter()),
      folder_(std::move(folder)),
      address_(std::move(address)),
      state_(UploadState::of(folder_)) {
  try {
    // Lacking the right to write shows now, and not after the first epoch.
    job_ = lease_.emplace(session, address_, folder_ / kLeaseDraft).job();
    const std::optional<UploadState> remote = remote_state(Rclone(session), address_);
    require_same_run(folder_, address_, remote);
    if (state_.run.empty()) state_.run = job_;
    state_.address = address_.text();
    UploadState named = remote.value_or(UploadState());
    named.run = state_.run;
    sent_saves_ = named.saves;
    if (!remote || remote->run.empty()) send_state(named);
  } catch (const Failure& error) {
    throw InputError("cannot write to {}; mend that, or choose another --out", error.what());
  }
  state_.write(folder_);
  thread_ = std::thread([this] { work(); });
}

Uploader::~Uploader() {
  try {
    if (thread_.joinable()) {
      reporter_.info("Uploading what is left; if that is cut short, --resume {} sends the rest",
                     shell_word(folder_));
    }
    finish();
  } catch (...) {
    reporter_.log(Level::kWarning, current_error().what());
  }
}

void Uploader::saved() {
  const std::lock_guard lock(mutex_);
  state_.jobs[job_] = ++state_.saves;
  pending_ = true;
  changed_.notify_all();
  state_.write(folder_);
  if (displaced_) throw_displaced();
}

void Uploader::throw_displaced() const {
  throw Failure(
      "{}: another job took the run over while this one was cut off or suspended; this one's "
      "steps are in {}, which can be resumed with another --out",
      address_.text(), folder_.string());
}

void Uploader::prune(Pruning pruning) {
  const std::lock_guard lock(mutex_);
  pruning_ = std::move(pruning);
}

void Uploader::finish() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    pending_ = finishing_ = true;
    changed_.notify_all();
  }
  thread_.join();
  lease_.reset();
  discard(folder_ / kOutbox);
  if (displaced_) throw_displaced();
  if (failure_.empty()) {
    reporter_.info("Uploaded the run to {}", address_.text());
    return;
  }
  throw Failure(
      "cannot upload to {0}; nothing is lost: the run is in {1}, and toolkit-train --resume {2} "
      "uploads it",
      failure_, folder_.string(), shell_word(folder_));
}

void Uploader::work() {
  std::unique_lock lock(mutex_);
  std::chrono::seconds pause = kFirstPause;
  for (int attempts_left = kFinalAttempts; attempts_left > 0;) {
    changed_.wait(lock, [&] { return pending_; });
    const bool is_final = finishing_;
    const UploadState state = state_;
    const Pruning pruning = std::exchange(pruning_, nullptr);
    pending_ = false;
    lock.unlock();
    std::string failure;
    bool displaced = false;
    try {
      displaced = !still_owns_remote(state);
      if (!displaced) send(state, pruning);
    } catch (...) {
      failure = current_error().what();
    }
    lock.lock();
    displaced_ = displaced;
    if (displaced) return;

    const bool failed_before = !std::exchange(failure_, failure).empty();
    if (failure.empty()) {
      if (failed_before) reporter_.info("Uploading to {} works again", address_.text());
      if (is_final) return;
      pause = kFirstPause;
      continue;
    }
    pending_ = true;
    if (!pruning_) pruning_ = pruning;
    if (is_final && --attempts_left == 0) return;
    if (is_final) pause = kFirstPause;
    reporter_.warn("cannot upload to {}; the files are kept in {}, and tried again in {} s",
                   failure, folder_.string(), pause.count());
    changed_.wait_for(lock, pause, [&] { return finishing_ && !is_final; });
    pause = std::min(2 * pause, kLongestPause);
  }
}

/// Another job may have come while the lease had lapsed, and may have gone again.
bool Uploader::still_owns_remote(const UploadState& state) {
  if (!lease_ || !lease_->renew()) return false;
  const Address file = address_ / UploadState::kFile;
  const std::optional<UploadState> remote = UploadState::parse(rclone_.read(file));
  return !remote || (remote->run == state.run && state.builds_on(*remote));
}

/// A resumed run's older files are mostly there.
void Uploader::drop_what_is_there(const fs::path& outbox) const {
  const Checksums remote = rclone_.checksums(address_, {"--include=*.safetensors"});
  if (remote.empty()) return;
  for (const auto& [name, checksum] : rclone_.local_checksums(outbox, address_)) {
    const auto found = remote.find(name);
    if (found != remote.end() && found->second == checksum) fs::remove(outbox / name);
  }
}

/// The last checkpoint goes after the files that it builds on, and the state after that.
void Uploader::send(const UploadState& state, const Pruning& pruning) {
  const fs::path outbox = folder_ / kOutbox;
  fs::remove_all(outbox);
  Versions changes = set_aside_changes(outbox);
  if (sent_.empty() && !changes.empty()) drop_what_is_there(outbox);
  if (changes.size() > changes.count(run_layout::kLast)) {
    rclone_.upload({"copy", "--retries=1", fmt::format("--exclude=/{}", run_layout::kLast)}, outbox,
                   address_);
  }
  if (fs::exists(outbox / run_layout::kLast))
    rclone_.upload({"copyto", "--retries=1"}, outbox / run_layout::kLast,
                   address_ / run_layout::kLast);
  if (state.saves != sent_saves_) send_state(state);
  fs::remove_all(outbox);
  changes.merge(sent_);
  sent_ = std::move(changes);

  if (!pruning) return;
  const Address periodic = address_ / run_layout::kCheckpoints;
  try {
    for (const std::string& name : pruning(rclone_.list(periodic))) rclone_.remove(periodic / name);
  } catch (const Error& error) {
    reporter_.warn("cannot remove old checkpoints: {}", error.what());
  }
}

void Uploader::send_state(UploadState state) {
  const fs::path outbox = folder_ / kOutbox;
  fs::create_directories(outbox);
  state.address.clear();
  state.write(outbox);
  rclone_.upload({"copyto", "--retries=1"}, outbox / UploadState::kFile,
                 address_ / UploadState::kFile);
  sent_saves_ = state.saves;
  fs::remove_all(outbox);
}

/// rclone refuses a file that changes while it is read, so it reads copies.
Uploader::Versions Uploader::set_aside_changes(const fs::path& outbox) const {
  Versions changes;
  const auto add = [&](const fs::path& name) {
    const fs::path file = folder_ / name;
    try {
      if (!fs::is_regular_file(file)) return;
      const std::string version = stamp_of(file);
      if (const auto sent = sent_.find(name); sent != sent_.end() && sent->second == version)
        return;
      set_aside(file, outbox / name);
      changes[name] = version;
    } catch (const fs::filesystem_error&) {
      if (fs::exists(file)) throw;  // Otherwise it was pruned just now.
    }
  };
  // It comes first, so that the logs and the best weights are not older than it.
  add(run_layout::kLast);
  for (fs::recursive_directory_iterator entry(folder_), end; entry != end; ++entry) {
    const fs::path name = entry->path().lexically_relative(folder_);
    if (name.filename().string().starts_with('.') || name.extension() == ".tmp" ||
        name == UploadState::kFile || name == run_layout::kLast || name == run_layout::kPrevious ||
        Lease::is_lease_file(name) || uploads_itself(entry->path())) {
      entry.disable_recursion_pending();
    } else {
      add(name);
    }
  }
  return changes;
}

}  // namespace toolkit
