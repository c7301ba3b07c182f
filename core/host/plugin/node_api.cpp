#include "host/plugin/call.hpp"

namespace toolkit {
namespace {

Json& edit(tk_node* node) { return *reinterpret_cast<Json*>(node); }

const Json& view(const tk_node* node) {
  static const Json null;
  return node != nullptr ? *reinterpret_cast<const Json*>(node) : null;
}

const Json::object_t::value_type* entry_at(const Json& map, size_t index) {
  if (!map.is_object() || index >= map.size()) return nullptr;
  return map.get_ref<const Json::object_t&>().data() + index;
}

tk_node_kind kind(const tk_node* node) {
  const Json& value = view(node);
  if (value.is_boolean()) return TK_NODE_BOOL;
  if (value.is_number_integer()) return TK_NODE_INT;
  if (value.is_number_float()) return TK_NODE_FLOAT;
  if (value.is_string()) return TK_NODE_STRING;
  if (value.is_array()) return TK_NODE_LIST;
  return value.is_object() ? TK_NODE_MAP : TK_NODE_NULL;
}

const tk_node* at(const tk_node* node, size_t index) {
  const Json& value = view(node);
  if (value.is_array() && index < value.size()) return to_node(value[index]);
  const auto* entry = entry_at(value, index);
  return entry != nullptr ? to_node(entry->second) : nullptr;
}

void reset(tk_node* node, tk_node_kind kind) {
  static const std::vector<Json> empty{nullptr, false, 0, 0.0, "", Json::array(), Json::object()};
  edit(node) = kind >= 0 && kind < std::ssize(empty) ? empty[kind] : Json();
}

}  // namespace

const tk_node_api kNodeApi{
    .struct_size = sizeof(tk_node_api),
    .kind = kind,
    .size = [](const tk_node* node) { return view(node).is_structured() ? view(node).size() : 0; },
    .at = at,
    .key_at =
        [](const tk_node* map, size_t index) {
          const auto* entry = entry_at(view(map), index);
          return entry != nullptr ? entry->first.c_str() : nullptr;
        },
    .find =
        [](const tk_node* map, const char* key) {
          return view(map).contains(key) ? to_node(view(map)[key]) : nullptr;
        },
    .as_bool =
        [](const tk_node* node) { return view(node).is_boolean() && view(node).get<bool>(); },
    .as_int =
        [](const tk_node* node) {
          return view(node).is_number_integer() ? view(node).get<int64_t>() : 0;
        },
    .as_float =
        [](const tk_node* node) { return view(node).is_number() ? view(node).get<double>() : 0; },
    .as_string =
        [](const tk_node* node) {
          return view(node).is_string() ? view(node).get_ref<const std::string&>().c_str()
                                        : nullptr;
        },
    .child =
        [](tk_node* map, const char* key) {
          if (!edit(map).is_object()) reset(map, TK_NODE_MAP);
          return to_node(edit(map)[key]);
        },
    .append =
        [](tk_node* list) {
          if (!edit(list).is_array()) reset(list, TK_NODE_LIST);
          return to_node(edit(list).emplace_back());
        },
    .reset = reset,
    .set_bool = [](tk_node* node, bool value) { edit(node) = value; },
    .set_int = [](tk_node* node, int64_t value) { edit(node) = value; },
    .set_float = [](tk_node* node, double value) { edit(node) = value; },
    .set_string = [](tk_node* node, const char* value) { edit(node) = value; },
};

}  // namespace toolkit
