#include "host/storage/licence.hpp"

#include <set>

#include <fnmatch.h>

#include "host/base/yaml.hpp"

namespace toolkit {
namespace {

/// By the hub's names. These ask for credit at most.
bool is_permissive(const std::string& licence) {
  static const std::set<std::string> kPermissive{"afl-3.0",
                                                 "apache-2.0",
                                                 "bsd",
                                                 "bsd-2-clause",
                                                 "bsd-3-clause",
                                                 "bsd-3-clause-clear",
                                                 "bsl-1.0",
                                                 "cc-by-2.0",
                                                 "cc-by-2.5",
                                                 "cc-by-3.0",
                                                 "cc-by-4.0",
                                                 "cc0-1.0",
                                                 "cdla-permissive-1.0",
                                                 "cdla-permissive-2.0",
                                                 "ecl-2.0",
                                                 "isc",
                                                 "mit",
                                                 "ncsa",
                                                 "odc-by",
                                                 "pddl",
                                                 "postgresql",
                                                 "unlicense",
                                                 "wtfpl",
                                                 "zlib"};
  return kPermissive.contains(lowercase(licence));
}

/// The YAML between the two lines of dashes that a card starts with; null if there is none.
Json front_matter(const std::string& card) {
  constexpr size_t kLongest = 1 << 20;
  const size_t start = card.find("---");
  const size_t end = card.find("\n---", start);
  // Only white space or a byte order mark may come first.
  if (end > kLongest || card.find_first_not_of(" \t\r\n\xEF\xBB\xBF") != start) return nullptr;
  try {
    return parse_yaml(card.substr(start, end + 1 - start), "the model card");
  } catch (const InputError&) {
    return nullptr;
  }
}

/// A card is a stranger's text, and this goes to a terminal.
std::string printable_name(const Json& value) {
  std::string text = to_display(value).substr(0, 80);
  std::ranges::replace_if(text, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return text;
}

std::string what_card_says(const std::string& card) {
  const Json fields = front_matter(card);
  const Json& given = member(fields, "license");
  Strings restrictive;
  for (const Json& licence : given) {
    const bool is_named = licence == "other" && fields.contains("license_name");
    if (!is_permissive(to_display(licence)))
      restrictive.push_back(printable_name(is_named ? fields["license_name"] : licence));
  }
  if (given.empty()) return "state no licence";
  return restrictive.empty()
             ? ""
             : fmt::format("are licensed as '{}', which is not known to be permissive",
                           join_some(restrictive));
}

Strings what_plugins_say(const Registry& registry, const std::string& name) {
  Strings notes;
  const auto matches = [&](const Json& pattern) {
    return ::fnmatch(to_display(pattern).c_str(), name.c_str(), FNM_CASEFOLD) == 0;
  };
  for (const ComponentInfo* model : registry.components("model")) {
    for (const Json& entry : member(model->description, "restricted_weights")) {
      if (std::ranges::any_of(member(entry, "names"), matches))
        notes.push_back(to_display(member(entry, "terms")));
    }
  }
  return notes;
}

}  // namespace

std::string licence_notice(const Registry& registry, const std::string& name,
                           const std::optional<std::string>& card) {
  Strings notes = what_plugins_say(registry, name);
  if (!card) {
    if (notes.empty())
      notes.emplace_back("have no model card to be read, so their licence is unknown");
  } else if (const std::string said = what_card_says(*card); !said.empty()) {
    notes.insert(notes.begin(), said);
  }
  if (notes.empty()) return "";
  return fmt::format("the weights of hf:{} {}; check their terms before you use them", name,
                     join(notes, ", and "));
}

}  // namespace toolkit
