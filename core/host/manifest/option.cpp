#include "host/manifest/option.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "host/base/address.hpp"
#include "host/base/error.hpp"
#include "host/base/hidden_path.hpp"
#include "host/base/yaml.hpp"

namespace toolkit {
namespace {

Json coerce_bool(const Json& value, const std::string& key) {
  const std::string word = lowercase(to_display(value));
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  throw InputError("{} must be true or false, not '{}'", key, to_display(value));
}

Json coerce_number(const Option& option, const Json& value, const std::string& key) {
  const std::string text = to_display(value);
  const std::optional<double> number = parse_float(text);
  const bool whole = option.type == "int";
  const std::optional<int64_t> exact = parse_int(text);
  if (!number ||
      (whole && !exact && (*number != std::trunc(*number) || std::abs(*number) > 1e15))) {
    throw InputError("{} must be a {}number, not '{}'", key, whole ? "whole " : "", text);
  }
  if (option.min && *number < *option.min) {
    throw InputError("{} must be at least {}, not {}", key, *option.min, text);
  }
  if (option.max && *number > *option.max) {
    throw InputError("{} must be at most {}, not {}", key, *option.max, text);
  }
  return whole ? Json(exact ? *exact : static_cast<int64_t>(*number)) : Json(*number);
}

Json coerce_item(const Option& option, const Json& value, const std::string& key) {
  if (value.is_structured() || value.is_null()) {
    throw InputError("{} takes a single {}, not {}", key, option.type, to_text(value));
  }
  if (option.type == "bool") return coerce_bool(value, key);
  if (option.type == "int" || option.type == "float") return coerce_number(option, value, key);
  std::string text = to_display(value);
  if (option.type == "path" && !text.empty() && !HiddenPath::parse(text))
    return is_remote(text) ? public_form(text) : std::filesystem::absolute(text).string();
  if (!option.choices.empty() && std::ranges::count(option.choices, text) == 0) {
    throw InputError("{} must be one of {}, not '{}'", key, join(option.choices), text);
  }
  return text;
}

Option parse_option(const std::string& name, const Json& declaration) {
  const std::string what = fmt::format("option '{}'", name);
  require_known_keys(declaration, {"type", "default", "min", "max", "choices", "help"}, what);
  Option option;
  option.name = name;
  option.type = declaration.value("type", "");
  option.is_list = option.type.ends_with("_list");
  if (option.is_list) option.type.resize(option.type.size() - 5);
  const Strings types{"bool", "int", "float", "string", "path"};
  if (std::ranges::count(types, option.type) == 0) {
    throw InputError("{} needs a type: {}, or one of these with _list", what, join(types));
  }
  if (declaration.contains("min")) option.min = declaration["min"].get<double>();
  if (declaration.contains("max")) option.max = declaration["max"].get<double>();
  option.choices = declaration.value("choices", Strings());
  option.help = declaration.value("help", "");
  option.default_value = option.coerce(member(declaration, "default"), "the default of " + what);
  return option;
}

}  // namespace

Json Option::coerce(const Json& value, const std::string& key) const {
  if (value.is_null()) return is_list && default_value.is_null() ? Json::array() : default_value;
  if (!is_list) return coerce_item(*this, value, key);
  Json items = value.is_array() ? value : Json::array({value});
  if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    items = text.starts_with('[') ? parse_yaml(text, key) : Json(split(text, ','));
  }
  for (Json& item : items) item = coerce_item(*this, item, key);
  return items;
}

Json Option::describe() const {
  Json declaration{{"type", is_list ? type + "_list" : type}, {"default", default_value}};
  if (min) declaration["min"] = *min;
  if (max) declaration["max"] = *max;
  if (!choices.empty()) declaration["choices"] = choices;
  declaration["help"] = help;
  return declaration;
}

Options parse_options(const Json& declarations) {
  Options options;
  for (const auto& [name, declaration] : declarations.items()) {
    options.push_back(parse_option(name, declaration));
  }
  return options;
}

const Option* find_option(const Options& options, const std::string& name) {
  const auto found = std::ranges::find(options, name, &Option::name);
  return found == options.end() ? nullptr : &*found;
}

void require_known_keys(const Json& map, const Strings& known, const std::string& what) {
  if (map.is_null()) return;
  if (!map.is_object()) throw InputError("{} must be a map, not {}", what, to_text(map));
  for (const auto& [key, value] : map.items()) {
    if (std::ranges::count(known, key) == 0) {
      throw InputError("{} has an unknown key '{}'{}", what, key, suggestion(key, known));
    }
  }
}

}  // namespace toolkit
