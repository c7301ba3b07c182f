#pragma once

#include <vector>

#include "host/data/groups.hpp"
#include "host/data/splits.hpp"

namespace toolkit {

/// The group of each sample of the splits that a run keeps apart. A group is called as the user
/// calls it, or else after one of its samples.
struct SideGroups {
  Strings train;
  Strings val;
  Strings test;
};

/// All that is known of which samples belong together: the user's groups and, with
/// `data.find_groups`, the dataset's and those that names and files show.
class SampleGroups {
 public:
  /// `val` and `test` may be empty.
  SampleGroups(const Dataset& dataset, const Recipe& recipe, const Subset& train, const Subset& val,
               const Subset& test, Reporter& reporter);

  SideGroups all() const { return joined(ties_); }
  /// As if no two files had the same contents.
  SideGroups without_copies() const;

  /// Gives up guesses, with a warning, until the training split has that many groups. What the
  /// user says outranks even what is certain.
  void loosen_to(int64_t count);

 private:
  SideGroups joined(const std::vector<Tie>& ties) const;
  bool ties_all_training_samples(const Tie& tie) const;

  Reporter& reporter_;
  int64_t train_size_;
  int64_t val_size_;
  bool is_given_ = false;
  Strings labels_;
  std::vector<Tie> ties_;  ///< The most certain first.
};

}  // namespace toolkit
