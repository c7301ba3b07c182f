// Where the host's own kernels write in a replay. A result that is to be concatenated along its
// channels is written straight into the whole, which saves copying it there.
#pragma once

#include <map>
#include <set>

#include "host/graph/recording.hpp"

namespace toolkit {

/// Some or all of the channels of one of a recording's values.
struct Destination {
  int whole;
  std::vector<int64_t> sizes;  ///< Of the whole.
  int64_t first_channel, channels;

  /// The first to ask for any part of the whole allocates it.
  at::Tensor in(std::vector<at::Tensor>& values) const;
};

/// A part that a concatenation still has to copy.
struct Copy {
  int part;
  Destination destination;
};

class Destinations {
 public:
  /// `movable` are the values that can be written anywhere.
  Destinations(const Recording& recording, const std::set<int>& movable);

  /// For a movable value.
  const Destination& of(int value) const { return destinations_.at(value); }
  /// What is left to do for a step. Null unless it concatenates parts that were written in place.
  const std::vector<Copy>* copies_for(const Step& step) const;

 private:
  std::map<int, Destination> destinations_;
  std::map<int, std::vector<Copy>> copies_;  ///< By the value that they make whole.
};

}  // namespace toolkit
