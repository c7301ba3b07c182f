#include <map>
#include <mutex>

#include "host/ops/observer.hpp"
#include "host/plugin/arguments.hpp"
#include "host/plugin/call.hpp"
#include "host/plugin/dispatch.hpp"
#include "host/plugin/pass_watcher.hpp"
#include "host/plugin/tensors.hpp"

struct tk_operation {
  std::string name;
  c10::OperatorHandle handle;
  toolkit::Kernel kernel;
};

namespace toolkit {
namespace {

const tk_operation& resolve(const std::string& name) {
  // Plugins keep these handles for as long as they are loaded, which is for ever.
  static std::map<std::string, tk_operation> resolved;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (const auto found = resolved.find(name); found != resolved.end()) return found->second;

  const size_t dot = name.find('.');
  const auto handle = c10::Dispatcher::singleton().findSchema(
      {name.substr(0, dot), dot == std::string::npos ? "" : name.substr(dot + 1)});
  if (!handle) {
    throw Failure("LibTorch has no operation '{}'; names look like aten::relu or aten::add.Tensor",
                  name);
  }
  return resolved.emplace(name, tk_operation{name, *handle, choose_kernel(*handle)}).first->second;
}

size_t run(Call& call, const tk_operation& operation, std::span<const tk_argument> arguments,
           std::span<tk_tensor*> results) try {
  torch::jit::Stack stack = to_stack(call, operation.handle.schema(), arguments);
  const auto execute = [&] {
    move_to_one_device(call, operation.handle.schema(), stack);
    operation.kernel(call, operation.handle, stack);
  };
  if (call.watcher != nullptr) {
    call.watcher->run(call, operation.handle, stack, execute);
  } else if (auto* observer = OperationObserver::active();
             observer == nullptr || !observer->take(operation.handle, stack)) {
    execute();
  }
  std::vector<at::Tensor> tensors = to_tensors(stack);
  if (tensors.size() > results.size()) {
    throw Failure("it has {} results, but there is room for {}", tensors.size(), results.size());
  }
  for (size_t i = 0; i < tensors.size(); ++i) results[i] = to_handle(std::move(tensors[i]));
  return tensors.size();
} catch (...) {
  throw Failure("{}: {}", operation.name, current_error().what());
}

}  // namespace

const tk_operation_api kOperationApi{
    .struct_size = sizeof(tk_operation_api),
    .resolve =
        [](tk_context* context, const char* name, const tk_operation** operation) {
          return guarded(context, [&] { *operation = &resolve(name); });
        },
    .call =
        [](tk_context* context, const tk_operation* operation, const tk_argument* arguments,
           size_t argument_count, tk_tensor** results, size_t capacity, size_t* result_count) {
          return guarded(context, [&] {
            *result_count = run(Call::of(context), *operation, {arguments, argument_count},
                                {results, capacity});
          });
        },
};

}  // namespace toolkit
