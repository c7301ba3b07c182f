#pragma once

#include <deque>
#include <functional>
#include <string>

#include "host/infer/outputs.hpp"
#include "host/results/result_folder.hpp"

namespace toolkit {

/// The writers of --out, each with a stage of its own in it.
class Results {
 public:
  Results(Session& session, Guard guard, const std::vector<Json>& entries, Json description);

  /// It gets the sources from now on.
  void add_writer(const Json& entry);
  /// For a dataset's sample, whose files are known only once it is read.
  void protect(const Record& sample);
  /// If a writer fails, no file of this source is kept. Other sources may still follow.
  void write(const Record& source, const Record& prediction);
  /// Runs `work`, which writes. If it throws, what was finished is put in place first.
  void keep_on_failure(const std::function<void()>& work);
  /// Puts the results in place. Without any source there are none, and earlier ones stay.
  void finish();

  bool empty() const { return empty_; }

 private:
  /// Returns the first failure.
  std::exception_ptr finish_writers();

  Session& session_;
  Json description_;
  ResultFolder folder_;
  std::vector<fs::path> stages_;
  std::deque<Outputs> writers_;
  std::string video_;  ///< That the last source was a frame of.
  bool empty_ = true;
};

}  // namespace toolkit
