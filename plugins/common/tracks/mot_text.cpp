#include "common/tracks/mot_text.hpp"

#include <set>

#include <boost/algorithm/string.hpp>

#include "toolkit/sdk/error.hpp"

namespace common {
namespace {

constexpr int kMostDepth = 2;

std::vector<double> numbers_in(const std::string& line) {
  const size_t mark = line.find_first_of(line.find(';') != std::string::npos ? ";" : ",\t");
  const char separator = mark == std::string::npos ? ' ' : line[mark];
  std::vector<std::string> words;
  boost::split(
      words, boost::trim_right_copy_if(line, boost::is_any_of(",; \t")),
      [&](char letter) { return letter == separator; },
      separator == ' ' ? boost::token_compress_on : boost::token_compress_off);
  std::vector<double> numbers;
  for (const std::string& word : words) {
    const std::string bare = boost::trim_copy_if(word, boost::is_any_of("\" "));
    if (bare.empty() && words.size() == 1) break;
    const std::optional<double> number = parse_number(bare);
    if (!number) throw tk::BadInput("'", word, "' is not a number");
    numbers.push_back(*number);
  }
  return numbers;
}

int64_t whole(double number, const char* what, double least) {
  if (number < least || number > 1e15 || number != std::floor(number))
    throw tk::BadInput("its ", what, " is ", number, ", and must be a whole number from ", least);
  return std::llround(number);
}

void add_sequences(const fs::path& root, const fs::path& folder, int depth,
                   std::vector<fs::path>& sequences) {
  if (std::error_code absent; fs::is_regular_file(folder / "gt/gt.txt", absent)) {
    sequences.push_back(folder.lexically_relative(root));
  } else if (depth < kMostDepth && fs::is_directory(folder)) {
    for (const fs::path& child : folders_in(folder))
      add_sequences(root, child, depth + 1, sequences);
  }
}

}  // namespace

MotFrames read_mot_text(const fs::path& file) {
  MotFrames frames;
  std::set<std::pair<int64_t, int64_t>> seen;
  const std::vector<std::string> lines = read_lines(file);
  for (size_t i = 0; i < lines.size(); ++i) try {
      if (lines[i].starts_with('#') || (seen.empty() && boost::icontains(lines[i], "frame")))
        continue;
      const std::vector<double> numbers = numbers_in(lines[i]);
      if (numbers.empty()) continue;
      if (numbers.size() < 6) throw tk::BadInput("it has ", numbers.size(), " numbers");
      const int64_t frame = whole(numbers[0], "frame", 1);
      const int64_t id = whole(numbers[1], "id", 0);
      if (!seen.emplace(frame, id).second)
        throw tk::BadInput("frame ", frame, " has the id ", id, " twice");
      const bool has_label = (numbers.size() == 8 || numbers.size() == 9) && numbers[7] >= 1;
      frames[frame].push_back(
          {id,
           {numbers[2], numbers[3], numbers[2] + numbers[4], numbers[3] + numbers[5]},
           numbers.size() == 6 || numbers[6] != 0,
           has_label ? whole(numbers[7], "class", 1) : 1,
           i + 1});
    } catch (const tk::BadInput& error) {
      throw tk::BadInput(file.string(), ":", i + 1, ": ", error.what(),
                         "; a line is frame,id,left,top,width,height and so on");
    }
  return frames;
}

std::vector<fs::path> find_mot_sequences(const fs::path& root) {
  std::vector<fs::path> sequences;
  add_sequences(root, root, 0, sequences);
  return sequences;
}

}  // namespace common
