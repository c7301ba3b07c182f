#include "nrrd_header.hpp"

#include <fstream>
#include <map>

namespace volume_io {
namespace {

using Names = std::vector<std::string>;

/// As NrrdIO ends one: with a line feed, a carriage return, or both.
std::string next_line(std::istream& stream) {
  std::string line;
  char letter = 0;
  while (stream.get(letter) && letter != '\n' && letter != '\r') line += letter;
  if (letter == '\r' && stream.peek() == '\n') stream.get();
  return line;
}

/// By names in lower case, and without the one space that they may have. Leaves the stream at
/// attached data, or at a list of data files.
std::map<std::string, std::string> read_fields(std::istream& stream, const fs::path& file) {
  std::string magic(4, '\0');
  if (!stream.read(magic.data(), std::ssize(magic)) || magic != "NRRD")
    throw tk::BadInput(file.string(), ": it is not a NRRD file, or it is cut short");
  next_line(stream);
  std::map<std::string, std::string> fields;
  for (std::string line; !(line = next_line(stream)).empty();) {
    if (line.find('\0') != std::string::npos)
      throw tk::BadInput(file.string(), ": its header is damaged; copy it again");
    const size_t colon = line.find(": ");
    if (colon == std::string::npos) continue;
    std::string name = common::lowercase(line.substr(0, colon));
    for (const std::string_view first : {"data ", "line ", "space "}) {
      if (name.starts_with(first)) name.erase(first.size() - 1, 1);
    }
    const std::string value = line.erase(0, line.find_first_not_of(" \t", colon + 1));
    if (!fields.emplace(name, value).second && name == "datafile")
      throw tk::BadInput(file.string(), ": its header has 'data file' twice; remove one");
    if (name == "datafile" && value.starts_with("LIST")) break;
  }
  return fields;
}

Names data_names(const std::string& value, std::istream& rest, const fs::path& file) {
  std::istringstream words(value);
  std::string pattern;
  int64_t first = 0;
  int64_t last = 0;
  int64_t step = 0;
  words >> pattern >> first >> last >> step;
  for (size_t at = 0; (at = value.find('%', at)) != std::string::npos;) {
    at = value.find_first_not_of("0123456789", at + 1);
    if (at != std::string::npos && value[at] == 'd')
      return numbered_names(file, pattern, first, last, step);
  }
  if (!value.starts_with("LIST")) return {value};
  Names names;
  while (rest.peek() != EOF) names.push_back(next_line(rest));
  return names;
}

/// From the three steps, and perhaps the origin, each as "(x,y,z)".
std::optional<common::Matrix> from_left_anterior_superior(const std::string& vectors) {
  common::Matrix centers;
  size_t column = 0;
  for (size_t at = 0; column < 4 && (at = vectors.find('(', at)) != std::string::npos; ++at) {
    std::istringstream text(vectors.substr(at + 1));
    common::Point vector{};
    char comma = 0;
    if (text >> vector[0] >> comma >> vector[1] >> comma >> vector[2])
      set_column(centers, column++, {vector[0], -vector[1], vector[2]});
  }
  return column >= 3 ? std::optional(centers) : std::nullopt;
}

}  // namespace

NrrdHeader::NrrdHeader(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::map<std::string, std::string> fields = read_fields(stream, file);
  const auto word = [&](const char* name) {
    return common::lowercase(std::string(common::trim(fields[name])));
  };
  const std::set<std::string> las{"las", "left-anterior-superior", "left anterior superior",
                                  "leftanteriorsuperior"};
  if (las.contains(word("space")))
    centers = from_left_anterior_superior(fields["spacedirections"] + fields["spaceorigin"]);
  const std::string encoding = word("encoding");
  if (encoding == "bz2" || encoding == "bzip2") {
    throw tk::BadInput(file.string(),
                       ": ITK cannot read bzip2 NRRD; convert it with: teem-unu save -f nrrd -e "
                       "gzip -i FILE -o NEW.nrrd");
  }
  if (encoding == "gz" || encoding == "gzip") data.encoding = StoredData::Encoding::kDeflated;
  if (encoding == "txt" || encoding == "text" || encoding == "ascii")
    data.encoding = StoredData::Encoding::kText;

  const auto add = [&](const fs::path& path, std::istream& from) {
    for (auto lines = common::parse_id(word("lineskip")).value_or(0); lines > 0 && from; --lines)
      next_line(from);
    from.clear();
    data.pieces.push_back({path, from.tellg()});
  };
  if (!fields.contains("datafile")) {
    add(file, stream);
    return;
  }
  for (const std::string& name : data_names(fields["datafile"], stream, file)) {
    const fs::path path = data_file(file, name);
    std::ifstream detached(path, std::ios::binary);
    add(path, detached);
  }
}

}  // namespace volume_io
