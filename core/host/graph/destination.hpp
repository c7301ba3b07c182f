// Where the host's own kernels write in a replay. A result that is to be concatenated along its
// channels is written straight into the whole, which saves copying it there.
#pragma once

#include <map>
#include <set>

#include "host/graph/action.hpp"
#include "host/kernels/encoding.hpp"

namespace toolkit {

/// Some or all of the channels of one of a recording's values.
struct Destination {
  Allocation whole;
  std::optional<kernels::Range> channels{};  ///< Nothing for all.

  at::Tensor in(const Values& values) const;
  /// Notes that the action writes here.
  void fill_by(Action& action) const;
};

/// A part that a concatenation still has to copy.
struct Copy {
  int part;
  kernels::Encoding encoding;
  Destination destination;
};

class Destinations {
 public:
  /// `movable` are the values that can be written anywhere.
  Destinations(const Recording& recording, const std::vector<kernels::Encoding>& encodings,
               const std::set<int>& movable);

  Destination of(int value, bool channels_last) const;
  /// What is left to do for a step. Null unless it concatenates parts that were written in place,
  /// or gives something narrower than floats.
  const std::vector<Copy>* copies_for(const Step& step) const;

 private:
  const std::vector<kernels::Encoding>& encodings_;
  std::map<int, Destination> destinations_;  ///< Of the parts.
  std::map<int, std::vector<Copy>> copies_;  ///< By the value that they make whole.
};

}  // namespace toolkit
