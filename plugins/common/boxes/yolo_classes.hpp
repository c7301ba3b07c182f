#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/boxes/yolo_layout.hpp"

namespace yolo {

/// What the numbers in label files are called. A labelling tool leaves a list of classes in each
/// folder that it worked in, so the same number may mean another class in the next folder.
class Classes {
 public:
  /// `folders` hold the label files whose nearest lists count. If nothing names the classes, they
  /// are the `fixed` ones, or else class_0 and so on.
  Classes(const Layout& layout, const std::vector<fs::path>& folders,
          const std::vector<std::string>& fixed);

  /// In their order. Invented ones are added as their numbers occur.
  const std::vector<std::string>& all() const { return all_; }

  /// False if the numbers in that folder could mean several things, which has been reported.
  bool are_known_in(const fs::path& folder) const { return !doubtful_.contains(folder); }

  const std::string& name_of(double number, const fs::path& folder);

 private:
  void read_lists(const Layout& layout, const std::vector<fs::path>& folders);
  void hold_against_yaml(const Layout& layout);
  void choose_for_the_rest(const Layout& layout, const std::vector<fs::path>& folders);
  void add(const Names& names, const fs::path& file);
  void invent(int64_t count);

  Names usual_;
  std::map<fs::path, Names> lists_;       ///< By their files.
  std::map<fs::path, fs::path> list_of_;  ///< By the folders of labels.
  std::set<fs::path> doubtful_;
  std::vector<std::string> all_;
  bool invents_ = false;
};

}  // namespace yolo
