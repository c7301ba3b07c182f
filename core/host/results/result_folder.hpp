#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "host/base/stopwatch.hpp"
#include "host/results/guard.hpp"
#include "host/results/workspace.hpp"

namespace toolkit {

/// The one owner of --out. Files are written into stages, and it moves those that are whole, and
/// that the guard allows, into place. If the folder holds only earlier results, a source's files
/// move soon after they are written; otherwise all wait for the end, so that a refusal changes
/// nothing.
class ResultFolder {
 public:
  /// Waits while another process has the folder.
  ResultFolder(Session& session, Guard guard);
  ResultFolder(const ResultFolder&) = delete;
  ResultFolder& operator=(const ResultFolder&) = delete;
  ~ResultFolder();

  Guard& guard() { return guard_; }
  /// An empty folder, which stands for the folder of results to one writer.
  fs::path add_stage();
  /// The stage's files that are for all sources are not whole.
  void give_up(const fs::path& stage);

  /// The files that are named for this stem are complete.
  void finish_source(const std::string& stem, const fs::path& source);
  /// They will never be.
  void abandon_source(const std::string& stem);
  /// Takes the finished sources' closed files. What else is in the stages by now is for all
  /// sources.
  void collect();

  /// Runs `work`. If that throws, this calls `wind_up`, puts what was finished in place, and throws
  /// the same. A file for all sources then replaces no whole one, but goes beside it as
  /// NAME.partial.SUFFIX.
  void keep_on_failure(const std::function<void()>& work, const std::function<void()>& wind_up);
  /// Puts everything in place. Does nothing if no source was finished.
  void commit();
  /// Throws the exception being handled, with each staged file named by the place it was meant for.
  [[noreturn]] void rethrow_unstaged() const;

 private:
  Error unstaged_error() const;
  std::vector<StagedFile> staged_files(bool with_links) const;
  void sort_new_files(const std::string& abandoned);
  bool holds_only_results() const;
  bool is_partial_result(const fs::path& name);
  /// Copies what the remote folder holds under these files' names.
  void fetch_earlier(const std::vector<StagedFile>& files);
  void check(const std::vector<StagedFile>& files);
  /// Moves all that can be moved, and returns the first failure.
  std::exception_ptr move_into_place(const std::vector<StagedFile>& files, bool partial);
  void close(bool partial);

  Session& session_;
  /// For the work that follows an interruption.
  Silence silence_;
  std::atomic<bool> never_ = false;
  Session unstoppable_;

  Guard guard_;
  const fs::path folder_;
  std::unique_ptr<Workspace> workspace_;
  fs::path earlier_;  ///< The folder, or for an address a copy of what matters in it.
  ResultList list_;
  std::optional<bool> moves_early_;
  bool is_refused_ = false;

  std::vector<fs::path> stages_;
  std::set<fs::path> given_up_;
  int64_t sources_ = 0;
  std::map<std::string, fs::path> finished_;  ///< Sources by stem, since the last `collect`.
  std::set<std::string> seen_;                ///< The staged files that were there by then.
  std::vector<StagedFile> ready_;
  Stopwatch since_collected_;
  double pause_ = 0;
};

}  // namespace toolkit
