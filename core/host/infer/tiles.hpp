#pragma once

#include <array>
#include <vector>

#include "host/recipe/recipe.hpp"
#include "host/record/record.hpp"

namespace toolkit {

/// How sources are cut for a filter that has the options "tile_size" and "tile_overlap". That
/// filter gets the objects of the whole source and of every tile, and in "tiles" the window of
/// each.
class Tiling {
 public:
  /// Left, top, right and bottom.
  using Window = std::array<int64_t, 4>;

  /// It is off for a network that looks into a detector's boxes, whose detector takes the tiles.
  explicit Tiling(const Recipe& recipe);

  /// The recipe's filters that have those options, by their names.
  static Json filters_of(const Recipe& recipe);

  bool is_on() const { return size_ != 0; }
  /// Of one size, row by row, and spread evenly from edge to edge. None if one would be all of it.
  std::vector<Window> windows_of(const Record& source) const;

  /// The source's image within the window, as a source with the way back to the whole.
  static Record cut(const Record& source, const Window& window);
  /// Adds "tiles". Throws unless the prediction is of objects.
  static void mark(Record& prediction, const Window& window);

 private:
  int64_t size_ = 0;
  double overlap_ = 0;
};

}  // namespace toolkit
