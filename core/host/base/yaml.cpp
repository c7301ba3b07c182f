#include "host/base/yaml.hpp"

#include <set>

#include <yaml-cpp/depthguard.h>
#include <yaml-cpp/yaml.h>

#include "host/base/error.hpp"
#include "host/base/text.hpp"

namespace toolkit {
namespace {

constexpr size_t kMostYamlBytes = 4 << 20;
constexpr int kMostDepth = 64;
// Aliases let a small document stand for an endless one.
constexpr size_t kMostNodes = 1'000'000;
constexpr size_t kMostExpandedBytes = 64 << 20;

std::string too_deep() {
  return fmt::format("it is nested too deeply: more than {} levels", kMostDepth);
}

class Converter {
 public:
  Json convert(const YAML::Node& node, int depth) {
    count(node, depth);
    if (node.IsScalar())
      return node.Tag() == "?" ? parse_scalar(node.Scalar()) : Json(node.Scalar());
    if (node.IsMap()) return convert_map(node, depth);
    if (!node.IsSequence()) return nullptr;
    Json list = Json::array();
    for (const YAML::Node& item : node) list.push_back(convert(item, depth + 1));
    return list;
  }

 private:
  void count(const YAML::Node& node, int depth) {
    if (depth > kMostDepth) throw YAML::Exception(node.Mark(), too_deep());
    bytes_ += node.Scalar().size();
    if (++nodes_ > kMostNodes || bytes_ > kMostExpandedBytes)
      throw YAML::Exception(node.Mark(),
                            "it expands to too many values: over a million, or 64 MiB");
  }

  Json convert_map(const YAML::Node& node, int depth) {
    std::vector<std::pair<std::string, Json>> entries;
    std::set<std::string> keys;
    Json merged;
    for (const auto& entry : node) {
      count(entry.first, depth);
      const std::string& key = entry.first.Scalar();
      if (!keys.insert(key).second)
        throw YAML::Exception(entry.first.Mark(), fmt::format("'{}' is given twice", key));
      (key == "<<" ? merged : entries.emplace_back(key, Json()).second) =
          convert(entry.second, depth + 1);
    }
    if (!merged.is_array()) merged = Json::array({std::move(merged)});
    for (Json& other : merged) {
      if (!other.is_object() && !other.is_null())
        throw YAML::Exception(node.Mark(), "'<<' takes a map, or a list of maps");
      for (const auto& [key, value] : other.items()) {
        if (keys.insert(key).second) entries.emplace_back(key, std::move(value));
      }
    }
    // In one go, since each insertion would search all the keys.
    return Json::object_t(std::move_iterator(entries.begin()), std::move_iterator(entries.end()));
  }

  size_t nodes_ = 0;
  size_t bytes_ = 0;
};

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
  if (text.size() > kMostYamlBytes)
    throw InputError("{}: a YAML file may have at most 4 MiB", origin);
  try {
    return Converter().convert(YAML::Load(text), 0);
  } catch (const YAML::DeepRecursion& error) {
    throw InputError("{}:{}: {}", origin, error.mark.line + 1, too_deep());
  } catch (const YAML::Exception& error) {
    // These look like spaces, so the parser's own message would not help.
    if (const size_t odd = std::min(text.find('\t'), text.find("\u00A0"));
        odd != std::string::npos) {
      throw InputError("{}:{}: not valid YAML: {}; line {} has a {}, so type plain spaces", origin,
                       error.mark.line + 1, error.msg,
                       std::ranges::count(text.substr(0, odd), '\n') + 1,
                       text[odd] == '\t' ? "tab" : "no-break space");
    }
    throw InputError("{}:{}: not valid YAML: {}", origin, error.mark.line + 1, error.msg);
  }
}

std::string to_yaml(const Json& value) {
  YAML::Emitter out;
  emit(out, value);
  return std::string(out.c_str()) + "\n";
}

}  // namespace toolkit
