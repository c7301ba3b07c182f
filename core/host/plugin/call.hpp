#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <utility>

#include "host/base/error.hpp"
#include "host/base/json.hpp"
#include "host/base/random.hpp"
#include "toolkit/abi.h"

namespace toolkit {

class BatchStatistics;
class ModelState;
class PassWatcher;
class Session;

/// Where in a run a call happens.
struct StepContext {
  bool training = false;
  int64_t epoch = 0;
  int64_t step = 0;
  RandomKey key{};
  /// For a forward pass that is not a whole step's only one.
  BatchStatistics* statistics = nullptr;
  PassWatcher* watcher = nullptr;  ///< For a forward pass that may be replayed.

  /// The same context, with a random stream of its own.
  template <class Part>
  StepContext operator/(const Part& part) const {
    return {training, epoch, step, key / part, statistics, watcher};
  }
};

/// Gives a transform the sample that the key chooses.
using DrawSample = std::function<tk_record(RandomKey key)>;

/// The host's side of a tk_context.
struct Call : tk_context {
  Call(Session& owner, const StepContext& step_context);
  static Call& of(tk_context* context) { return *static_cast<Call*>(context); }
  static const Call& of(const tk_context* context) { return *static_cast<const Call*>(context); }

  uint64_t random_bits() { return key.draw(draws++); }

  Session& session;
  RandomKey key;
  uint64_t draws = 0;
  std::string error;
  ModelState* declaring = nullptr;          ///< Set while a model is created.
  const ModelState* state = nullptr;        ///< Set in a forward pass.
  BatchStatistics* statistics = nullptr;    ///< May be set then too.
  PassWatcher* watcher = nullptr;           ///< Likewise.
  const DrawSample* draw_sample = nullptr;  ///< Set while a transform is applied.
  bool defers_images = false;  ///< What is read may be left for the transforms to decode.
  bool cancellable = true;     ///< Not inside a step, which must finish once it has begun.
};

/// Runs `body` as a host function: an exception becomes a status and a message.
template <class Body>
tk_status guarded(tk_context* context, Body&& body) noexcept {
  try {
    std::forward<Body>(body)();
    return TK_OK;
  } catch (...) {
    const Error error = current_error();
    Call::of(context).error = error.what();
    return error.status();
  }
}

const tk_host& host_table();

// The parts of that table, each defined in the file of its name.
extern const tk_context_api kContextApi;
extern const tk_libtorch_api kLibTorchApi;
extern const tk_node_api kNodeApi;
extern const tk_operation_api kOperationApi;
extern const tk_own_operation_api kOwnOperationApi;
extern const tk_record_api kRecordApi;
extern const tk_state_api kStateApi;
extern const tk_tensor_api kTensorApi;

/// How many handles the plugins of this process own. Only the search for leaks reads it.
struct OwnedHandles {
  std::atomic<int64_t> tensors = 0;
  std::atomic<int64_t> records = 0;
};

OwnedHandles& owned_handles();

/// A tk_node is a Json under another name.
inline tk_node* to_node(Json& value) { return reinterpret_cast<tk_node*>(&value); }
inline const tk_node* to_node(const Json& value) {
  return reinterpret_cast<const tk_node*>(&value);
}

}  // namespace toolkit
