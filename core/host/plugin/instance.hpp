#pragma once

#include <optional>
#include <string>

#include "host/base/json.hpp"
#include "host/manifest/manifest.hpp"
#include "host/plugin/call.hpp"
#include "host/plugin/session.hpp"
#include "host/plugin/sized.hpp"

namespace toolkit {

/// A component's table is malformed. Like any plugin that cannot be used, that is bad input.
struct BrokenTable : InputError {
  using InputError::InputError;
};

/// A component's loaded code, and once created, its state.
class Instance {
 public:
  Instance(Session& session, const std::string& kind, const std::string& name);
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  const ComponentInfo& info() const { return info_; }
  Session& session() const { return session_; }
  /// As "loss 'dice'".
  std::string label() const;

 protected:
  /// `entry` holds options; those that it lacks take their defaults.
  void create(const Json& entry, Json& description, const std::string& path = "",
              ModelState* declaring = nullptr, const StepContext& step_context = {});

  /// The table of this kind. Throws if it is too short, or lacks a `required` function.
  template <class Table, class... Members>
  Table functions(Members... required) const {
    return sized_copy<BrokenTable>(*static_cast<const Table*>(component_.functions), label(),
                                   required...);
  }

  /// The same for an optional ability.
  template <class Table, class... Members>
  std::optional<Table> extension(const char* id, Members... required) const {
    const void* table = component_.extension == nullptr ? nullptr : component_.extension(id);
    if (table == nullptr) return std::nullopt;
    return sized_copy<BrokenTable>(*static_cast<const Table*>(table),
                                   fmt::format("{} of {}", id, label()), required...);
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

  Call call(const StepContext& step_context = {}) const { return {session_, step_context}; }

 private:
  [[noreturn]] void fail(tk_status status, const std::string& message) const;

  Session& session_;
  const ComponentInfo& info_;
  const tk_component component_;
  void* self_ = nullptr;
  bool created_ = false;
};

}  // namespace toolkit
