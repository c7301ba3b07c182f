// The text files of the MOT challenges: "frame,id,left,top,width,height,...", a line for each box.
#pragma once

#include <map>
#include <vector>

#include "common/files/files.hpp"
#include "toolkit/sdk/box.hpp"

namespace common {

/// The classes of MOT16 and MOT17 that a tracker may take for walking people without a penalty:
/// those who ride or sit, likenesses and reflections.
constexpr std::array<int64_t, 4> kMotDistractors{2, 7, 8, 12};

struct MotRow {
  int64_t id;
  tk::Box box;
  bool counts = true;  ///< False if its seventh number is 0, by which a truth is left out.
  int64_t label = 1;   ///< The eighth number, in a line of eight or nine.
  size_t line = 0;     ///< From 1.
};

/// By the frames' numbers.
using MotFrames = std::map<int64_t, std::vector<MotRow>>;

/// Takes commas, semicolons, tabs or spaces between the numbers, and a first line of column names.
/// Throws for an id that comes twice in a frame.
MotFrames read_mot_text(const fs::path& file);

/// The sequences at or below a folder, which are those with gt/gt.txt, by their paths from it.
std::vector<fs::path> find_mot_sequences(const fs::path& root);

}  // namespace common
