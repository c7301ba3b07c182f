#include "host/config/yaml.hpp"

#include <yaml-cpp/yaml.h>

#include "host/base/error.hpp"
#include "host/base/text.hpp"

namespace toolkit {
namespace {

// Aliases let a small document stand for an endless one.
constexpr int kMostDepth = 64;
constexpr int64_t kMostNodes = 1'000'000;

Json convert(const YAML::Node& node, int depth, int64_t& nodes) {
  if (depth > kMostDepth || ++nodes > kMostNodes) {
    throw YAML::Exception(node.Mark(), "it is nested too deeply, or expands to too many values");
  }
  if (node.IsScalar()) return node.Tag() == "?" ? parse_scalar(node.Scalar()) : Json(node.Scalar());
  if (node.IsSequence()) {
    Json list = Json::array();
    for (const YAML::Node& item : node) list.push_back(convert(item, depth + 1, nodes));
    return list;
  }
  if (!node.IsMap()) return nullptr;
  Json map = Json::object();
  for (const auto& entry : node) {
    const std::string& key = entry.first.Scalar();
    if (map.contains(key)) {
      throw YAML::Exception(entry.first.Mark(), fmt::format("'{}' is given twice", key));
    }
    map[key] = convert(entry.second, depth + 1, nodes);
  }
  return map;
}

void emit(YAML::Emitter& out, const Json& value) {
  if (value.is_object()) {
    if (value.empty()) out << YAML::Flow;
    out << YAML::BeginMap;
    for (const auto& [key, item] : value.items()) {
      out << YAML::Key << key << YAML::Value;
      emit(out, item);
    }
    out << YAML::EndMap;
  } else if (value.is_array()) {
    out << YAML::Flow << YAML::BeginSeq;
    for (const Json& item : value) emit(out, item);
    out << YAML::EndSeq;
  } else if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    if (!parse_scalar(text).is_string()) out << YAML::DoubleQuoted;
    out << text;
  } else if (value.is_null()) {
    out << YAML::Null;
  } else {
    out << value.dump();
  }
}

}  // namespace

Json parse_scalar(const std::string& text) {
  const std::string lower = lowercase(text);
  if (lower.empty() || lower == "null" || lower == "~") return nullptr;
  if (lower == "true" || lower == "false") return lower == "true";
  if (const auto integer = parse_int(text)) {
    // "007" is more likely a name than a number, and an option that wants a number still takes it.
    return std::to_string(*integer) == text ? Json(*integer) : Json(text);
  }
  if (const auto real = parse_float(text)) return *real;
  return text;
}

Json parse_yaml(const std::string& text, const std::string& origin) {
  try {
    int64_t nodes = 0;
    return convert(YAML::Load(text), 0, nodes);
  } catch (const YAML::Exception& error) {
    throw InputError("{}:{}: not valid YAML: {}", origin, error.mark.line + 1, error.msg);
  }
}

std::string to_yaml(const Json& value) {
  YAML::Emitter out;
  emit(out, value);
  return std::string(out.c_str()) + "\n";
}

}  // namespace toolkit
