#include "host/base/address.hpp"

#include <algorithm>
#include <cctype>
#include <mutex>
#include <regex>

#include <boost/algorithm/string/replace.hpp>

#include "host/base/error.hpp"
#include "host/base/files.hpp"
#include "host/base/text.hpp"

namespace toolkit {
namespace {

constexpr std::string_view kLeftOut = ",...";

using Parameters = std::map<std::string, std::string>;

struct Accepted {
  std::mutex mutex;
  std::map<std::string, Parameters> parameters;  ///< By public form, and by its head alone.
  std::map<std::string, std::string, std::greater<>> replacements;  ///< A text before its prefixes.
};

Accepted& accepted() {
  static Accepted instance;
  return instance;
}

/// Where a run of letters, digits and `others` ends.
size_t end_of_word(std::string_view text, size_t at, std::string_view others) {
  while (at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 ||
                              others.find(text[at]) != std::string_view::npos)) {
    ++at;
  }
  return at;
}

size_t end_of_name(std::string_view text) {
  return end_of_word(text, text.starts_with(':') ? 1 : 0, "_-.+@ ");
}

/// Takes a value off the front. In quotes it may hold commas and colons, and a quote is doubled.
std::string take_value(std::string_view& rest) {
  std::string value;
  if (!rest.starts_with('\'') && !rest.starts_with('"')) {
    value = rest.substr(0, rest.find_first_of(",:"));
    rest.remove_prefix(value.size());
    return value;
  }
  const char quote = rest.front();
  while (rest.starts_with(quote)) {
    const size_t close = std::min(rest.find(quote, 1), rest.size());
    value += rest.substr(1, close - 1);
    rest.remove_prefix(std::min(close + 1, rest.size()));
    if (rest.starts_with(quote)) value += quote;
  }
  return value;
}

/// As the password of a URL does, or the parameters after a value that lacks its quotes.
bool may_hold_credentials(std::string_view path) {
  const std::string_view first = path.substr(0, path.find('/'));
  const size_t equals = path.find('=', path.find(','));
  return first.find_first_of(":@") != std::string_view::npos || path.starts_with("//") ||
         equals < first.size() || path.find(':', equals) != std::string_view::npos;
}

}  // namespace

bool is_remote(const std::string& text) {
  const size_t end = end_of_name(text);
  const size_t first = text.starts_with(':') ? 1 : 0;
  if (end == first || end == text.size() || end_of_word(text, first, "_") == first) return false;
  bool has_form = text[end] == ':' || (first == 1 && text[end] == ',');
  if (!has_form && text[end] == ',') {
    const size_t after = end_of_word(text, end + 1, "_.");
    has_form =
        text.find(':', after) != std::string::npos && text.find_first_of("=,:", after) == after;
  }
  return has_form && !is_present(text);
}

Address Address::parse(const std::string& text) {
  Address address;
  address.name_ = text.substr(0, end_of_name(text));
  // No more than the name is quoted, since the rest may be secret.
  const auto refusal = [&](std::string_view reason) {
    return InputError("the address that begins with '{}' {}", address.name_, reason);
  };
  std::string_view rest = std::string_view(text).substr(address.name_.size());
  address.has_parameters_ = rest.starts_with(',');
  if (rest.starts_with(kLeftOut)) rest.remove_prefix(kLeftOut.size());
  while (rest.starts_with(',')) {
    const std::string key(rest.substr(1, end_of_word(rest, 1, "_") - 1));
    rest.remove_prefix(1 + key.size());
    if (key.empty()) throw refusal("has a parameter without a name");
    const bool has_value = rest.starts_with('=');
    if (has_value) rest.remove_prefix(1);
    address.parameters_[key] = has_value ? take_value(rest) : "true";
  }
  if (!rest.starts_with(':'))
    throw refusal("must be like NAME,KEY=VALUE,KEY='VALUE':PATH; check its quotes and colons");

  address.is_url_ = !address.has_parameters_ && rest.starts_with("://");
  rest.remove_prefix(address.is_url_ ? 3 : 1);
  if (address.is_url_ && is_within(lowercase(address.name_), {"http", "https", "ftp", "file"}))
    throw refusal("cannot be used; give a local path, an s3:// URL or an rclone remote");
  if (may_hold_credentials(rest) || (address.is_url_ && rest.find('?') != std::string_view::npos)) {
    throw refusal(
        address.has_parameters_
            ? "has a value with a colon or a comma, which needs quotes, as endpoint='http://host'"
            : "seems to hold credentials; put those in the environment or in rclone's "
              "configuration, or for a local path, begin it with ./");
  }
  while (rest.size() > 1 && rest.ends_with('/')) rest.remove_suffix(1);
  if (address.is_url_ && (rest.empty() || rest.starts_with('/'))) throw refusal("names no bucket");
  address.path_ = rest;
  return address;
}

Address::Address(const std::string& text) : Address(parse(text)) {
  if (!has_parameters_) return;
  const std::lock_guard lock(accepted().mutex);
  for (const std::string& key : {this->text(), head()}) {
    const auto found = accepted().parameters.find(key);
    if (found == accepted().parameters.end()) continue;
    parameters_ = found->second;
    return;
  }
  throw InputError(
      "{}: an address's parameters may be credentials, so they are neither stored nor taken from a "
      "file; give the whole address with its flag",
      this->text());
}

std::string Address::head() const {
  return fmt::format("{}{}{}", name_, has_parameters_ ? kLeftOut : "", is_url_ ? "://" : ":");
}

std::string Address::text() const { return head() + path_; }

Address Address::parent() const {
  Address above = *this;
  above.path_ = fs::path(path_).parent_path();
  return above;
}

Address Address::operator/(const std::string& below) const {
  Address joined = *this;
  joined.path_ = fs::path(path_) / below;
  return joined;
}

std::string public_form(const std::string& text) {
  return is_remote(text) ? Address::parse(text).text() : text;
}

void accept_address(const std::string& text) {
  if (!is_remote(text)) return;
  // A stream's host and port are what messages call it by.
  static const std::regex bare_host(R"((https?|rtsps?)://[\w.-]{1,253}(:\d{1,5})?)");
  if (std::regex_match(text, bare_host)) return;
  const std::lock_guard lock(accepted().mutex);
  try {
    const Address address = Address::parse(text);
    if (address.parameters_.empty()) return;
    accepted().parameters[address.text()] = address.parameters_;
    accepted().parameters.emplace(address.head(), address.parameters_);
    if (text.find('=') != std::string::npos) accepted().replacements[text] = address.text();
  } catch (const InputError&) {
    // It is refused where it is used.
    accepted().replacements[text] = text.substr(0, end_of_name(text)) + "...";
  }
}

std::string hide_credentials(std::string message) {
  const std::lock_guard lock(accepted().mutex);
  for (const auto& [secret, shown] : accepted().replacements)
    boost::replace_all(message, secret, shown);
  return message;
}

}  // namespace toolkit
