#include "host/data/pack_index.hpp"

#include <regex>

#include "host/base/error.hpp"

namespace toolkit {
namespace {

constexpr const char* kPackFormat = "toolkit-shards";
constexpr int64_t kPackVersion = 1;
// The plugin has the same limits, and names them.
constexpr uint64_t kMostIndexBytes = uint64_t{2} << 30;
constexpr size_t kMostLineBytes = 16 << 20;
constexpr int kMostNesting = 32;

/// Null unless it is valid.
Json first_line(std::string_view text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  if (line.size() > kMostLineBytes) return {};
  bool too_deep = false;
  const auto watch = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    too_deep |= depth > kMostNesting;
    return !too_deep;
  };
  Json value = Json::parse(line, watch, false);
  return too_deep || value.is_discarded() ? Json() : value;
}

}  // namespace

bool is_packed(const fs::path& folder) {
  return !folder.empty() && is_plain_file(folder / kPackIndex);
}

bool is_shard_name(const std::string& name) {
  static const std::regex form(R"([\w-]{1,64}-[0-9a-f]{8}-\d{6,9}\.tar)");
  return std::regex_match(name, form);
}

Json lossless(const std::string& text) {
  if (Json::parse(to_text(text)) == text) return text;
  return std::vector<unsigned char>(text.begin(), text.end());
}

std::string from_lossless(const Json& value) {
  if (!value.is_array()) return to_display(value);
  std::string text;
  for (const Json& byte : value)
    text += static_cast<char>(byte.is_number() ? byte.get<int>() : '?');
  return text;
}

void write_pack_index(const fs::path& folder, const Json& summary, const std::string& samples) {
  const std::string body = to_text(summary) + "\n" + samples;
  const Json header{
      {"format", kPackFormat}, {"version", kPackVersion}, {"checksum", checksum_of(body)}};
  const std::string text = to_text(header) + "\n" + body;
  if (text.size() > kMostIndexBytes || first_line(body).is_null()) {
    throw InputError("{}: the index would be larger than can be read; pack the data in parts",
                     folder.string());
  }
  write_atomically(folder / kPackIndex, text);
}

Json read_pack_summary(const fs::path& folder) {
  const fs::path file = folder / kPackIndex;
  if (!is_packed(folder) || fs::file_size(file) > kMostIndexBytes) return {};
  const std::string text = read_bytes(file);
  const Json header = first_line(text);
  if (member(header, "format") != kPackFormat) return {};
  if (const Json& version = member(header, "version");
      version.is_number() && version > kPackVersion) {
    throw InputError("{}: its format is {}, and this toolkit reads up to {}; upgrade the toolkit",
                     file.string(), to_text(version), kPackVersion);
  }
  const std::string_view body = std::string_view(text).substr(text.find('\n') + 1);
  return member(header, "checksum") == checksum_of(body) ? first_line(body) : Json();
}

}  // namespace toolkit
