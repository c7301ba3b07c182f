// What the index and the samples of a packed dataset share. docs/shards.md gives the format.
#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json.hpp>
#include <xxhash.h>

#include "toolkit/sdk/error.hpp"

namespace shards {

using Json = nlohmann::ordered_json;

constexpr uint64_t kMostIndexBytes = uint64_t{2} << 30;
constexpr size_t kMostJsonBytes = 16 << 20;
constexpr int kMostNesting = 32;
/// Of the files of one key together, and of one field when it is decoded.
constexpr uint64_t kMostSampleBytes = UINT32_MAX;

/// What is wrong with some bytes. Whoever knows their file and place makes a BadInput of it.
class Flaw : public std::runtime_error {
 public:
  template <class... Parts>
  explicit Flaw(const Parts&... parts) : runtime_error(tk::concat(parts...)) {}
};

/// Runs `body`, and turns a flaw that it meets into a BadInput at `place()`.
template <class Place, class Body>
void reading(const Place& place, const Body& body) {
  std::string flaw;
  try {
    body();
    return;
  } catch (const Flaw& error) {
    flaw = error.what();
  } catch (const Json::exception& error) {
    const std::string_view text = error.what();
    flaw =
        tk::concat("its JSON is not as it should be (", text.substr(text.find(' ') + 1, 200), ")");
  }
  throw tk::BadInput(place(), ": ", flaw, "; copy the shards again, or pack the data again");
}

inline uint64_t checksum_of(std::string_view bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

inline Json parse_json(std::string_view text) {
  if (text.size() > kMostJsonBytes) throw Flaw("it has over 16 MiB of JSON in one piece");
  return Json::parse(text, [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > kMostNesting) throw Flaw("its JSON is nested over ", kMostNesting, " deep");
    return true;
  });
}

inline uint64_t to_count(const Json& value) {
  if (!value.is_number_unsigned()) throw Flaw("a size or a position is not a whole number from 0");
  return value;
}

/// A string, or the list of its bytes if they are not UTF-8.
inline std::string to_string(const Json& value) {
  if (!value.is_array()) return value;
  const std::vector<unsigned char> bytes = value;
  return {bytes.begin(), bytes.end()};
}

}  // namespace shards
