#pragma once

#include <string>

#include "host/base/json.hpp"
#include "host/bridge/call.hpp"
#include "host/components/session.hpp"
#include "host/loader/manifest.hpp"

namespace toolkit {

/// A component's loaded code, and once created, its state.
class Instance {
 public:
  Instance(Session& session, const std::string& kind, const std::string& name);
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  const ComponentInfo& info() const { return info_; }
  /// As "loss 'dice'".
  std::string label() const;

 protected:
  /// `entry` holds options; those that it lacks take their defaults.
  void create(const Json& entry, Json& description, const std::string& path = "",
              ModelState* declaring = nullptr);

  /// The table of this kind. Throws if it is too short, or lacks a `required` function.
  template <class Table, class... Members>
  const Table& functions(Members... required) const {
    const auto& table = *static_cast<const Table*>(component_.functions);
    if (table.struct_size < sizeof(Table) || (... || (table.*required == nullptr))) {
      throw InputError("{} has a wrong struct_size, or lacks a function that it needs", label());
    }
    return table;
  }

  /// The table of an optional ability, or null.
  template <class Table>
  const Table* extension(const char* id) const {
    return component_.extension == nullptr ? nullptr
                                           : static_cast<const Table*>(component_.extension(id));
  }

  /// Calls `function(self, context, arguments...)`, and throws if it fails.
  template <class Function, class... Arguments>
  void invoke(Call&& call, Function function, Arguments... arguments) const {
    check(call, [&] { return function(self_, &call, arguments...); });
  }

  /// The ABI forbids a plugin to throw, but one that does so still only fails.
  template <class Body>
  void check(Call& call, const Body& body) const {
    tk_status status = TK_OK;
    const tk_status thrown = guarded(&call, [&] { status = body(); });
    if (thrown != TK_OK || status != TK_OK) fail(thrown != TK_OK ? thrown : status, call.error);
  }

  Call call(const Moment& moment = {}) const { return {session_, moment}; }

 private:
  [[noreturn]] void fail(tk_status status, const std::string& message) const;

  Session& session_;
  const ComponentInfo& info_;
  const tk_component& component_;
  void* self_ = nullptr;
  bool created_ = false;
};

}  // namespace toolkit
