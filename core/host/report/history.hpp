#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/base/files.hpp"
#include "host/base/json.hpp"
#include "host/base/text.hpp"

namespace toolkit {

/// The curves of a run, from its metrics.jsonl. Of steps that were repeated after a kill, the later
/// ones count.
class History {
 public:
  explicit History(fs::path file) : file_(std::move(file)) {}

  /// Reads the lines that were added since the last call. Those that make no sense are passed over.
  void catch_up();
  /// As `Page::chart` takes them. `select` is the score that chooses the best checkpoint.
  Json charts(const std::string& select) const;

 private:
  /// Named curves of step and value, in the order in which they first came.
  class Curves {
   public:
    void add(const std::string& name, int64_t step, const Json& value);
    void forget_from(int64_t step);
    const Strings& names() const { return names_; }
    bool is_fraction(const std::string& name) const;
    /// Neighbours are averaged until there are no more than a screen can show.
    Json points(const std::string& name) const;

   private:
    Strings names_;
    std::map<std::string, std::vector<std::pair<int64_t, double>>> points_;
  };

  void add(const Json& line);

  fs::path file_;
  uint64_t read_ = 0;
  Curves losses_, measures_, rates_, scores_;
};

}  // namespace toolkit
