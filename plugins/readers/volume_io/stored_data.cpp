#include "stored_data.hpp"

#include <fstream>
#include <iomanip>
#include <iterator>
#include <memory>
#include <regex>

#include <zlib.h>

namespace volume_io {
namespace {

/// Of zlib's format or gzip's, which may have several members; 0 if it is damaged or cut short.
double inflated_bytes(std::istream& file) {
  constexpr int kEitherFormat = MAX_WBITS + 32;
  z_stream stream{};
  if (inflateInit2(&stream, kEitherFormat) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  std::vector<Bytef> packed(1 << 16);
  std::vector<Bytef> unpacked(1 << 18);
  double total = 0;
  for (int status = Z_OK; status == Z_OK || status == Z_STREAM_END;) {
    tk::throw_if_cancelled();
    if (stream.avail_in == 0) {
      stream.next_in = packed.data();
      stream.avail_in =
          file.read(reinterpret_cast<char*>(packed.data()), std::ssize(packed)).gcount();
    }
    stream.next_out = unpacked.data();
    stream.avail_out = unpacked.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_STREAM_END) continue;
    total += static_cast<double>(stream.total_out);
    inflateReset(&stream);
  }
  return total;
}

}  // namespace

void StoredData::require_whole(const fs::path& header, double count, double width) const {
  const bool is_text = encoding == Encoding::kText;
  const double needed = count * (is_text ? 1 : width) / static_cast<double>(pieces.size());
  for (const auto& [file, offset] : pieces) {
    std::ifstream stream(file, std::ios::binary);
    stream.seekg(offset);
    double found = static_cast<double>(fs::file_size(file)) - static_cast<double>(offset);
    if (encoding == Encoding::kDeflated) found = inflated_bytes(stream);
    if (is_text)
      found = static_cast<double>(std::distance(std::istream_iterator<std::string>(stream), {}));
    if (found - static_cast<double>(preamble) >= needed) continue;
    throw tk::BadInput(header.string(), ": ", file == header ? "it" : file.filename().string(),
                       " is cut short or damaged, and lacks some of the ", std::llround(count),
                       " values that the header gives; copy it again");
  }
}

fs::path data_file(const fs::path& header, const std::string& name) {
  const fs::path folder = fs::absolute(header).parent_path();
  std::error_code error;
  const fs::path place = fs::weakly_canonical((folder / name).parent_path(), error)
                             .lexically_relative(fs::canonical(folder));
  // The libraries take the first for standard input, and the others for whole paths.
  const bool is_special = name == "-" || name.starts_with('~') || name.find(':') == 1;
  if (is_special || place.empty() || *place.begin() == "..") {
    throw tk::BadInput(
        header.string(), ": its data file, ", name,
        ", is outside its folder; move that beside it, and name it so in the header");
  }
  if (!fs::is_regular_file(folder / name, error))
    throw tk::BadInput(header.string(), ": its data file, ", name, ", is missing; copy that too");
  return folder / name;
}

std::vector<std::string> numbered_names(const fs::path& header, const std::string& pattern,
                                        int64_t first, int64_t last, int64_t step) {
  // The libraries use it as a C format string, with one int.
  std::smatch parts;
  const auto is_small = [](int64_t number) {
    return number > -1'000'000'000 && number < 1'000'000'000;
  };
  if (pattern.size() > 500 || !is_small(first) || !is_small(last) || !is_small(step) || step == 0 ||
      (last - first) * step < 0 ||
      !std::regex_match(pattern, parts, std::regex("([^%]*)%(0?)([0-9]?)d([^%]*)"))) {
    throw tk::BadInput(header.string(),
                       ": its data files must be numbered as in: slice%03d.raw FIRST LAST STEP");
  }
  const auto width = static_cast<int>(common::parse_id(parts.str(3)).value_or(0));
  std::vector<std::string> names;
  for (int64_t number = first; (last - number) * step >= 0; number += step) {
    const bool zeros = parts.length(2) > 0;
    names.push_back(tk::concat(parts.str(1), std::setfill(zeros ? '0' : ' '),
                               zeros ? std::internal : std::right, std::setw(width), number,
                               parts.str(4)));
    if (std::error_code absent; !fs::exists(header.parent_path() / names.back(), absent)) break;
  }
  return names;
}

}  // namespace volume_io
