// The shapes of input for which a pass is recorded, to learn what in it follows them.
#pragma once

#include <cstdint>
#include <vector>

#include "host/base/json.hpp"
#include "host/base/text.hpp"

namespace toolkit {

/// The images that a graph takes: [batch, channels, sizes...].
struct InputForm {
  int64_t batch = 0;  ///< 0 if it is free.
  int64_t channels = 0;
  size_t axes = 2;
  std::vector<int64_t> sizes{};  ///< Empty if they are free.
  int64_t multiple = 1;          ///< Of the network's sizes.
  bool any_size = false;         ///< Whether free sizes need not be such multiples.
  int64_t resized_to = 0;        ///< The longest side that the graph resizes to, if it does.

  /// They differ on every free axis, and so that no two axes look related.
  std::vector<std::vector<int64_t>> probes() const;
  Strings axis_names() const;
};

/// The forms to try for a model, from the most general. A `batch` other than 0 is fixed. Throws if
/// the description is of no image. With `resizes`, the graph itself makes the description's size.
std::vector<InputForm> input_forms(const Json& description, int64_t batch, bool resizes);

}  // namespace toolkit
