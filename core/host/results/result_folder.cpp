#include "host/results/result_folder.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/data/fingerprint.hpp"
#include "host/storage/rclone.hpp"

namespace toolkit {
namespace {

/// The longest stem that the file is named for, as overlays/a/x.jpg and a/x_mask.png are for a/x.
std::string stem_in(const std::string& name, const std::function<bool(const std::string&)>& known) {
  std::string longest;
  const size_t leaf = name.rfind('/') + 1;
  for (size_t start = 0;; start = name.find('/', start) + 1) {
    for (size_t end = leaf; (end = name.find_first_of("._-", end + 1)) != std::string::npos;) {
      const std::string stem = name.substr(start, end - start);
      if (stem.size() > longest.size() && known(stem)) longest = stem;
    }
    if (start == leaf) return longest;
  }
}

using Inode = std::pair<dev_t, ino_t>;

Inode inode_of(const fs::path& file) {
  struct stat status{};
  return ::stat(file.c_str(), &status) == 0 ? Inode(status.st_dev, status.st_ino) : Inode();
}

std::set<Inode> open_inodes() {
  std::set<Inode> open;
  for (const fs::path& descriptor : entries_of("/proc/self/fd")) open.insert(inode_of(descriptor));
  return open;
}

fs::path partial_name(fs::path name) {
  return name.replace_extension(".partial" + name.extension().string());
}

/// A writer may have missed that the disk filled up. A file which that cut short cannot grow.
void require_whole(const fs::path& path, bool replaces) {
  if (fs::is_symlink(path) || ::access(path.c_str(), W_OK) != 0) return;
  const File file(path, O_WRONLY | O_APPEND);
  const uint64_t size = file.size();
  file.write("\n");
  file.truncate(size);
  if (replaces) file.sync();
}

void move_over(const fs::path& from, const fs::path& to) {
  fs::create_directories(to.parent_path());
  std::error_code failed;
  fs::rename(from, to, failed);
  if (failed == std::errc::cross_device_link) {
    // A folder among the results may be a link to another disk.
    AtomicFile copy(to);
    fs::copy_file(from, copy.temporary().path(), fs::copy_options::overwrite_existing);
    copy.commit();
    fs::remove(from);
  } else if (failed) {
    throw fs::filesystem_error("", to, failed);
  }
  // The writer may still read what it wrote, where the file system has links.
  fs::create_symlink(fs::absolute(to), from, failed);
}

}  // namespace

ResultFolder::ResultFolder(Session& session, Guard guard)
    : session_(session),
      unstoppable_(session.registry(), silence_, never_),
      guard_(std::move(guard)),
      folder_(guard_.place().folder),
      workspace_(std::make_unique<Workspace>(session, folder_)),
      earlier_(guard_.place().address.empty() ? folder_ : workspace_->path() / "earlier"),
      list_(earlier_) {}

ResultFolder::~ResultFolder() {
  workspace_.reset();
  if (std::error_code not_empty; earlier_ != folder_) fs::remove(folder_, not_empty);
}

fs::path ResultFolder::add_stage() {
  fs::create_directories(stages_.emplace_back(workspace_->path() / std::to_string(stages_.size())));
  return stages_.back();
}

void ResultFolder::give_up(const fs::path& stage) { given_up_.insert(stage); }

void ResultFolder::finish_source(const std::string& stem, const fs::path& source) {
  ++sources_;
  finished_[stem] = source;
  if (since_collected_.seconds() >= pause_) collect();
}

void ResultFolder::abandon_source(const std::string& stem) { sort_new_files(stem); }

std::vector<StagedFile> ResultFolder::staged_files(bool with_links) const {
  std::vector<StagedFile> files;
  for (const fs::path& stage : stages_) {
    if (given_up_.contains(stage)) continue;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(stage)) {
      if (entry.is_symlink() ? !with_links : entry.is_directory()) continue;
      const fs::path name = entry.path().lexically_relative(stage);
      if (!entry.is_symlink() || fs::read_symlink(entry) != fs::absolute(folder_ / name))
        files.push_back({entry.path(), name});
    }
  }
  return files;
}

void ResultFolder::sort_new_files(const std::string& abandoned) {
  const Stopwatch watch;
  const std::set<Inode> open = open_inodes();
  std::map<std::string, fs::path> still_open;
  for (StagedFile& file : staged_files(/*with_links=*/false)) {
    if (!seen_.insert(file.path).second) continue;
    file.stem = stem_in(file.name, [&](const std::string& stem) {
      return stem == abandoned || finished_.contains(stem);
    });
    if (file.stem.empty()) continue;
    if (file.stem == abandoned) {
      fs::remove(file.path);
      seen_.erase(file.path);
    } else if (open.contains(inode_of(file.path))) {
      still_open[file.stem] = finished_[file.stem];
      seen_.erase(file.path);
    } else {
      file.source = finished_[file.stem];
      ready_.push_back(std::move(file));
    }
  }
  finished_ = std::move(still_open);
  // Looking takes longer as the stages fill, and is kept to a small share of the time.
  pause_ = 50 * watch.seconds();
  since_collected_ = {};
}

void ResultFolder::collect() {
  const auto waiting = std::ssize(ready_);
  sort_new_files("");
  if (ready_.empty() || earlier_ != folder_) return;
  if (!moves_early_) moves_early_ = holds_only_results();
  const bool moves = moves_early_.value_or(false);
  // Files that wait are checked too, so that a refusal comes before more work is done.
  check({ready_.begin() + (moves ? 0 : waiting), ready_.end()});
  if (!moves) return;
  if (const auto failure = move_into_place(std::exchange(ready_, {}), /*partial=*/false))
    std::rethrow_exception(failure);
}

bool ResultFolder::holds_only_results() const {
  std::error_code unknown;
  const auto listed_at = fs::last_write_time(folder_ / ResultList::kFile, unknown);
  for (fs::recursive_directory_iterator entry(folder_), end; entry != end;
       entry.increment(unknown)) {
    const fs::path name = entry->path().lexically_relative(folder_);
    if (name == Workspace::kName || name == ResultList::kFile) {
      entry.disable_recursion_pending();
    } else if (entry->is_symlink() ||
               (!entry->is_directory() && (!list_.has(name) || guard_.is_input(entry->path()) ||
                                           entry->last_write_time() > listed_at))) {
      return false;
    }
  }
  return true;
}

void ResultFolder::check(const std::vector<StagedFile>& files) try {
  for (const StagedFile& file : files) guard_.check(file, earlier_, list_, unstoppable_);
} catch (const InputError&) {
  is_refused_ = true;
  throw;
}

std::exception_ptr ResultFolder::move_into_place(const std::vector<StagedFile>& files,
                                                 bool partial) {
  std::exception_ptr failure;
  const auto attempt = [&](const std::function<void()>& work) {
    try {
      work();
      return true;
    } catch (...) {
      if (!failure) failure = std::current_exception();
      return false;
    }
  };
  // A source's files belong together, as a header and its data do.
  const auto group_of = [](const StagedFile& file) {
    return file.stem.empty() ? file.path.string() : file.stem;
  };
  std::set<std::string> cut_short;
  for (const StagedFile& file : files) {
    if (!attempt([&] { require_whole(file.path, fs::exists(folder_ / file.name)); }))
      cut_short.insert(group_of(file));
  }
  std::vector<const StagedFile*> whole;
  std::vector<ResultList::Entry> entries;
  for (const StagedFile& file : files) {
    if (cut_short.contains(group_of(file))) {
      fs::remove(file.path);
      continue;
    }
    whole.push_back(&file);
    if (fs::is_regular_file(file.path))
      entries.push_back({file.name, checksum_of_file(unstoppable_, file.path), partial});
  }
  attempt([&] { list_.add(entries, folder_); });
  for (const StagedFile* file : whole) {
    if (attempt([&] { move_over(file->path, folder_ / file->name); })) seen_.erase(file->path);
  }
  return failure;
}

bool ResultFolder::is_partial_result(const fs::path& name) {
  if (!list_.has(name) || !fs::is_regular_file(earlier_ / name)) return false;
  const auto* entry = list_.find(name, checksum_of_file(unstoppable_, earlier_ / name));
  return entry != nullptr && entry->partial;
}

void ResultFolder::fetch_earlier(const std::vector<StagedFile>& files) {
  const Address address(guard_.place().address);
  try {
    if (Rclone().list(address).empty()) return;
    Strings names{ResultList::kFile};
    for (const StagedFile& file : files) {
      names.push_back(file.name);
      if (file.stem.empty()) names.push_back(partial_name(file.name));
    }
    const fs::path wanted = workspace_->path() / "wanted.txt";
    write_atomically(wanted, join(names, "\n") + "\n");
    Rclone().download({"copy", "--files-from-raw=" + wanted.string()}, address, earlier_);
    list_ = ResultList(earlier_);
  } catch (const Error& error) {
    move_into_place(files, /*partial=*/false);
    throw Failure("cannot upload to {}; the results are in {}", error.what(), folder_.string());
  }
}

void ResultFolder::close(bool partial) {
  sort_new_files("");
  const std::vector<StagedFile> own = std::exchange(ready_, {});
  std::set<std::string> owned;
  for (const StagedFile& file : own) owned.insert(file.path);
  std::vector<StagedFile> shared = staged_files(/*with_links=*/true);
  std::erase_if(shared, [&](const StagedFile& file) { return owned.contains(file.path); });
  if (earlier_ != folder_) {
    std::vector<StagedFile> all = own;
    all.insert(all.end(), shared.begin(), shared.end());
    fetch_earlier(all);
  }
  const auto spare_whole_results = [&] {
    for (StagedFile& file : shared) {
      if (!fs::exists(earlier_ / file.name) || is_partial_result(file.name)) continue;
      session_.reporter().info("The earlier {} stays, and what was finished now is in {}",
                               file.name.string(), partial_name(file.name).string());
      file.name = partial_name(file.name);
    }
  };
  if (partial) spare_whole_results();
  check(own);
  check(shared);
  const std::exception_ptr own_failure = move_into_place(own, /*partial=*/false);
  if (own_failure && !std::exchange(partial, true)) {
    spare_whole_results();
    check(shared);
  }
  const std::exception_ptr failure = move_into_place(shared, partial);
  if (own_failure || failure) std::rethrow_exception(own_failure ? own_failure : failure);
  for (const StagedFile& file : shared) {
    if (!partial && is_partial_result(partial_name(file.name)))
      fs::remove(folder_ / partial_name(file.name));
  }
  list_.save(folder_);
}

void ResultFolder::commit() try {
  if (sources_ > 0) close(/*partial=*/false);
  workspace_.reset();
} catch (...) {
  rethrow_unstaged();
}

Error ResultFolder::unstaged_error() const {
  const Error error = current_error();
  std::string message = error.what();
  for (const fs::path& stage : stages_)
    boost::replace_all(message, (stage / "").string(), (folder_ / "").string());
  return {error.status(), message};
}

void ResultFolder::rethrow_unstaged() const {
  const Error error = unstaged_error();
  throw_error(error.status(), error.what());
}

void ResultFolder::keep_on_failure(const std::function<void()>& work,
                                   const std::function<void()>& wind_up) try {
  work();
} catch (...) {
  if (is_refused_ || sources_ == 0) rethrow_unstaged();
  const std::string& address = guard_.place().address;
  try {
    sort_new_files("");
    wind_up();
    close(/*partial=*/true);
    workspace_.reset();
    if (!address.empty()) {
      Rclone().upload({"copy", "--ignore-times"}, folder_, Address(address));
      fs::remove_all(folder_);
    }
    session_.reporter().info("What was finished is in {}",
                             address.empty() ? folder_.string() : address);
  } catch (...) {
    session_.reporter().warn("not all that was finished could be kept: {}",
                             unstaged_error().what());
    if (!address.empty() && is_present(folder_ / ResultList::kFile))
      session_.reporter().info("What was not uploaded is in {}", folder_.string());
  }
  rethrow_unstaged();
}

}  // namespace toolkit
