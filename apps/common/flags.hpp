#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/base/text.hpp"

namespace toolkit::app {

struct Flag {
  std::string name;   ///< Without dashes.
  std::string value;  ///< What the help calls its value; "" for a switch.
  std::string help;
  std::string key{};    ///< The recipe key that it sets, if any.
  std::string fixed{};  ///< What a switch sets that key to.

  std::string spelling() const { return (name.size() == 1 ? "-" : "--") + name; }
};

using Flags = std::vector<Flag>;

Flags operator+(Flags first, const Flags& second);

/// A parsed command line. Flags are never matched by prefix.
class Arguments {
 public:
  enum class Unknown : uint8_t { kRefuse, kIgnore };

  Arguments(const Strings& words, const Flags& flags, Unknown unknown);

  bool has(const std::string& flag) const { return values_.contains(flag); }
  /// "" if the flag is absent. Throws if it was given twice with different values.
  std::string value(const std::string& flag) const;
  Strings values(const std::string& flag) const;
  /// Throws unless the value is a whole number of at least `least`.
  int64_t number(const std::string& flag, int64_t least) const;
  /// Throws if `flag` was given with one of the `others`.
  void forbid_with(const std::string& flag, const Strings& others) const;

  const Strings& positional() const { return positional_; }
  /// Throws if there are more positional words than that.
  void allow_positional(size_t most) const;

 private:
  std::map<std::string, Strings> values_;
  Strings positional_;
};

}  // namespace toolkit::app
