#pragma once

#include <concepts>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "toolkit/sdk/context.hpp"

namespace tk {

/// Reads a tree of the host's: `options["size"].as<int>()`. A missing child is a null node.
class Node {
 public:
  Node(const tk_node* node, std::string path) : node_(node), path_(std::move(path)) {}

  tk_node_kind kind() const { return api().kind(node_); }
  explicit operator bool() const { return kind() != TK_NODE_NULL; }
  size_t size() const { return api().size(node_); }

  Node operator[](const std::string& key) const {
    return {api().find(node_, key.c_str()), path_.empty() ? key : path_ + "." + key};
  }
  Node at(size_t index) const { return {api().at(node_, index), concat(path_, "[", index, "]")}; }

  /// Of a map's child.
  std::string key_at(size_t index) const {
    const char* key = api().key_at(node_, index);
    return key != nullptr ? key : "";
  }

  /// A bool, a number or a std::string. Throws for a node of another kind.
  template <class T>
  T as() const {
    if constexpr (std::same_as<T, bool>) {
      expect(kind() == TK_NODE_BOOL, "true or false");
      return api().as_bool(node_);
    } else if constexpr (std::integral<T>) {
      expect(kind() == TK_NODE_INT, "a whole number");
      return static_cast<T>(api().as_int(node_));
    } else if constexpr (std::floating_point<T>) {
      expect(kind() == TK_NODE_INT || kind() == TK_NODE_FLOAT, "a number");
      return static_cast<T>(api().as_float(node_));
    } else {
      expect(kind() == TK_NODE_STRING, "text");
      return api().as_string(node_);
    }
  }

  /// The same, or `otherwise` for a null node.
  template <class T>
  T as_or(T otherwise) const {
    return *this ? as<T>() : std::move(otherwise);
  }

  /// Empty for a null node.
  template <class T>
  std::vector<T> list() const {
    expect(kind() == TK_NODE_LIST || kind() == TK_NODE_NULL, "a list");
    std::vector<T> items;
    items.reserve(size());
    for (size_t i = 0; i < size(); ++i) items.push_back(at(i).as<T>());
    return items;
  }

 private:
  static const tk_node_api& api() { return *host().node; }
  void expect(bool holds, const char* what) const {
    if (!holds) throw BadInput(path_, *this ? " must be " : " is missing; it must be ", what);
  }

  const tk_node* node_;
  std::string path_;
};

/// Writes a tree of the host's: `results["per_class"]["cat"].set("AP", 0.5)`. Changing a node ends
/// the life of its descendants' writers, so do not keep those.
class NodeWriter {
 public:
  explicit NodeWriter(tk_node* node) : node_(node) {}

  NodeWriter operator[](const std::string& key) const {
    return NodeWriter(api().child(node_, key.c_str()));
  }
  NodeWriter append() const { return NodeWriter(api().append(node_)); }

  /// A bool, a number, a string, or a std::vector of these.
  template <class T>
  void assign(const T& value) const {
    if constexpr (std::same_as<T, bool>) {
      api().set_bool(node_, value);
    } else if constexpr (std::integral<T>) {
      api().set_int(node_, static_cast<int64_t>(value));
    } else if constexpr (std::floating_point<T>) {
      api().set_float(node_, value);
    } else if constexpr (std::convertible_to<T, std::string>) {
      api().set_string(node_, std::string(value).c_str());
    } else {
      api().reset(node_, TK_NODE_LIST);
      for (const auto& item : value) append().assign(item);
    }
  }
  template <class T>
  void set(const std::string& key, const T& value) const {
    (*this)[key].assign(value);
  }

 private:
  static const tk_node_api& api() { return *host().node; }

  tk_node* node_;
};

}  // namespace tk
