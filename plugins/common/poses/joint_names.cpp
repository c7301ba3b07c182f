#include "common/poses/joint_names.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <numeric>

#include "common/files/names.hpp"

namespace common {
namespace {

bool is_upper(char letter) { return letter >= 'A' && letter <= 'Z'; }
bool is_lower(char letter) { return letter >= 'a' && letter <= 'z'; }

/// In lower case. A word ends at punctuation, and before the capital that begins the next.
std::vector<std::string> words_of(const std::string& name) {
  std::vector<std::string> words(1);
  for (size_t i = 0; i < name.size(); ++i) {
    const auto byte = static_cast<unsigned char>(name[i]);
    const bool separates = byte < 0x80 && std::isalnum(byte) == 0;
    const bool begins =
        i > 0 && is_upper(name[i]) && (is_lower(name[i - 1]) || is_lower(name[i + 1]));
    if (separates || begins) words.emplace_back();
    if (!separates) words.back() += name[i];
  }
  std::erase(words, "");
  std::ranges::transform(words, words.begin(), folded);
  return words;
}

bool is_side(const std::string& word) {
  return word == "l" || word == "r" || word == "left" || word == "right";
}

/// The side in full, and then the other words.
std::string key_of(const std::string& name) {
  std::string side;
  std::string rest;
  for (const std::string& word : words_of(name)) {
    if (side.empty() && is_side(word)) {
      side = word[0] == 'l' ? "left" : "right";
    } else {
      rest += word;
    }
  }
  return side + rest;
}

/// What the right joint could be called, if this is a left one.
std::vector<std::string> right_keys(const std::string& key) {
  std::vector<std::string> keys;
  for (size_t at = 0; (at = key.find('l', at)) != std::string::npos; ++at) {
    const bool in_full = key.compare(at, 4, "left") == 0;
    keys.push_back(std::string(key).replace(at, in_full ? 4 : 1, in_full ? "right" : "r"));
  }
  return keys;
}

/// Without the keys that several joints have.
std::map<std::string, int64_t> places_by_key(const JointNames& names) {
  std::map<std::string, int64_t> places;
  for (int64_t i = 0; i < std::ssize(names); ++i) {
    const auto [entry, is_new] = places.try_emplace(key_of(names[i]), i);
    if (!is_new) entry->second = -1;
  }
  std::erase_if(places, [](const auto& entry) { return entry.second < 0; });
  return places;
}

}  // namespace

std::vector<std::array<int64_t, 2>> side_pairs(const JointNames& names) {
  std::map<std::string, int64_t> free = places_by_key(names);
  std::vector<std::array<int64_t, 2>> pairs;
  for (const std::string& name : names) {
    const std::string left = key_of(name);
    for (const std::string& right : right_keys(left)) {
      if (free.contains(left) && free.contains(right))
        pairs.push_back({free.extract(left).mapped(), free.extract(right).mapped()});
    }
  }
  return pairs;
}

bool names_a_side(const std::string& name) { return std::ranges::any_of(words_of(name), is_side); }

JointOrder find_joints(const JointNames& wanted, const JointNames& given) {
  JointOrder order(wanted.size(), -1);
  if (wanted == given) {
    std::iota(order.begin(), order.end(), 0);
    return order;
  }
  const std::map<std::string, int64_t> places = places_by_key(given);
  for (const auto& [key, joint] : places_by_key(wanted)) {
    if (const auto found = places.find(key); found != places.end()) order[joint] = found->second;
  }
  return order;
}

bool same_joints(const JointNames& first, const JointNames& second) {
  return first.size() == second.size() && std::ranges::count(find_joints(first, second), -1) == 0;
}

bool are_numbered(const JointNames& names) {
  return std::ranges::all_of(names, [](const std::string& name) {
    const std::string key = key_of(name);
    return parse_id(key.starts_with("joint") ? key.substr(5) : key).has_value();
  });
}

}  // namespace common
