#include "meta_header.hpp"

#include <fstream>
#include <iterator>

#include <metaImage.h>

namespace volume_io {
namespace {

using Names = std::vector<std::string>;

struct MetaHeader : MetaImage {
  /// MetaIO takes this much memory before it looks at the file.
  int64_t compressed_size() const { return m_CompressedDataSize; }
};

Names listed_names(std::istream& rest) {
  Names names;
  for (std::string line; std::getline(rest, line);)
    names.push_back(line.erase(line.find_last_not_of(" \t\r") + 1));
  while (names.size() > 1 && names.back().empty()) names.pop_back();
  return names;
}

/// "PATTERN [FIRST [LAST [STEP]]]". Only with all three numbers may the pattern have spaces.
Names pattern_names(const std::string& value, int64_t slices, const fs::path& file) {
  std::istringstream stream(value);
  const Names words(std::istream_iterator<std::string>(stream), {});
  const size_t given = std::min<size_t>(words.size() - 1, 3);
  std::string pattern = words[0];
  for (size_t i = 1; i + given < words.size(); ++i) pattern += " " + words[i];
  const auto number = [&](size_t i, int64_t otherwise) {
    return i < given ? common::parse_id(words[words.size() - given + i]).value_or(INT32_MAX)
                     : otherwise;
  };
  const int64_t first = number(0, 1);
  const int64_t last = number(1, first + slices - 1);
  const int64_t step = number(2, given == 2 ? (last - first) / slices : 1);
  return numbered_names(file, pattern, first, std::min(last, first + (slices - 1) * step), step);
}

}  // namespace

StoredData meta_image_data(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  MetaHeader header;
  if (!header.ReadStream(0, &stream, /*_readElements=*/false) || header.NDims() < 1)
    throw tk::BadInput(file.string(), ": it is not a MetaImage file, or it is cut short");
  stream.clear();
  const std::string name = header.ElementDataFileName();
  const int64_t skipped = std::max(0, header.HeaderSize());

  StoredData data;
  if (header.CompressedData()) data.encoding = StoredData::Encoding::kDeflated;
  if (!header.BinaryData()) data.encoding = StoredData::Encoding::kText;
  Names names;
  if (name == "LOCAL" || name == "Local" || name == "local") {
    data.pieces = {{file, skipped > 0 ? skipped : static_cast<int64_t>(stream.tellg())}};
  } else if (name.starts_with("LIST")) {
    names = listed_names(stream);
  } else if (name.find('%') != std::string::npos) {
    names = pattern_names(name, std::max(1, header.DimSize(header.NDims() - 1)), file);
  } else {
    // In place of a file that is absent, MetaIO takes a compressed one.
    const auto exists = [&](const char* ending) {
      std::error_code absent;
      return fs::exists(file.parent_path() / (name + ending), absent);
    };
    const bool is_zipped = !exists("") && exists(".gz");
    if (is_zipped) data.encoding = StoredData::Encoding::kDeflated;
    names = {is_zipped ? name + ".gz" : name};
  }
  for (const std::string& each : names) data.pieces.push_back({data_file(file, each), skipped});

  const auto is_short = [&](const StoredData::Piece& piece) {
    return header.compressed_size() < 0 ||
           std::cmp_greater(header.compressed_size(), fs::file_size(piece.file));
  };
  if (data.pieces.empty() ||
      (header.CompressedData() && std::ranges::any_of(data.pieces, is_short)))
    throw tk::BadInput(file.string(), ": its data is cut short; copy it again");
  return data;
}

}  // namespace volume_io
