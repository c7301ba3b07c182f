#include "common/flags.hpp"

#include <boost/program_options/errors.hpp>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>

#include "host/base/error.hpp"

namespace toolkit::app {
namespace {

namespace po = boost::program_options;

std::vector<po::option> parse(const Strings& words, const Flags& flags) try {
  po::options_description description;
  for (const Flag& flag : flags) {
    const std::string name = flag.name == "help"     ? "help,h"
                             : flag.name.size() == 1 ? "," + flag.name
                                                     : flag.name;
    // The description takes ownership of this.
    description.add_options()(name.c_str(), new po::untyped_value(flag.value.empty()));
  }
  constexpr int kStyle =
      po::command_line_style::unix_style & ~po::command_line_style::allow_guessing;
  return po::command_line_parser(words)
      .options(description)
      .style(kStyle)
      .allow_unregistered()
      .run()
      .options;
} catch (const po::error& error) {
  throw InputError("{}; see --help", error.what());
}

}  // namespace

Flags operator+(Flags first, const Flags& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Arguments::Arguments(const Strings& words, const Flags& flags, Unknown unknown) {
  Strings known;
  for (const Flag& flag : flags) known.push_back(flag.spelling());
  for (const po::option& option : parse(words, flags)) {
    if (option.position_key >= 0) {
      positional_.push_back(option.value.at(0));
    } else if (!option.unregistered) {
      if (option.value == Strings{""})
        throw InputError("--{} was given an empty value", option.string_key);
      values_[option.string_key.substr(option.string_key.find_first_not_of('-'))].push_back(
          join(option.value));
    } else if (unknown == Unknown::kRefuse) {
      const std::string typed =
          option.string_key.starts_with('-') ? option.string_key : "--" + option.string_key;
      throw InputError("unknown flag '{}'{} (see --help)", typed, suggestion(typed, known));
    }
  }
}

Strings Arguments::values(const std::string& flag) const {
  return has(flag) ? values_.at(flag) : Strings();
}

std::string Arguments::value(const std::string& flag) const {
  const Strings given = values(flag);
  for (const std::string& other : given) {
    if (other != given.front()) {
      throw InputError("--{} is given as both '{}' and '{}'; give only one", flag, given.front(),
                       other);
    }
  }
  return given.empty() ? "" : given.front();
}

int64_t Arguments::number(const std::string& flag, int64_t least) const {
  const std::optional<int64_t> parsed = parse_int(value(flag));
  if (!parsed || *parsed < least) {
    throw InputError("--{} must be a whole number of at least {}, not '{}'", flag, least,
                     value(flag));
  }
  return *parsed;
}

void Arguments::forbid_with(const std::string& flag, const Strings& others) const {
  for (const std::string& other : others) {
    if (has(flag) && has(other)) throw InputError("--{} does not go with --{}", other, flag);
  }
}

void Arguments::allow_positional(size_t most) const {
  if (positional_.size() > most) {
    throw InputError("unexpected argument '{}'; see --help", positional_[most]);
  }
}

}  // namespace toolkit::app
