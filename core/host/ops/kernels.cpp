#include "host/ops/kernels.hpp"

#include <mutex>

#include <ATen/CPUGeneratorImpl.h>
#include <c10/util/ScopeExit.h>

#include "host/model/state.hpp"
#include "host/ops/arguments.hpp"

namespace toolkit {
namespace {

using torch::jit::Stack;

void forward(Call& /*call*/, const c10::OperatorHandle& operation, Stack& stack) {
  operation.callBoxed(stack);
}

/// For random operations, such as dropout, that can only use the process-wide generator: it is
/// seeded from the call's for the length of the operation.
void with_call_seed(Call& call, const c10::OperatorHandle& operation, Stack& stack) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  at::Generator generator = at::detail::getDefaultCPUGenerator();
  const auto restore = c10::make_scope_exit(
      [&generator, saved = generator.get_state()] { generator.set_state(saved); });
  generator.set_current_seed(call.random_bits());
  operation.callBoxed(stack);
}

void batch_norm(Call& call, const c10::OperatorHandle& operation, Stack& stack) {
  const c10::IValue& running_mean = stack[3];
  c10::IValue& training = stack[5];
  if (training.toBool() && running_mean.isTensor()) {
    const at::Tensor& input = stack[0].toTensor();
    if (input.dim() >= 2 && input.numel() == input.size(1)) {
      // One value a channel, as from a batch of one on a 1x1 map, has no variance. The running
      // statistics serve instead, and stay as they are.
      training = false;
    } else if (call.state != nullptr) {
      const at::Tensor counter = call.state->batch_counter(running_mean.toTensor());
      if (counter.defined()) counter.add_(1);
    }
  }
  operation.callBoxed(stack);
}

}  // namespace

Kernel choose_kernel(const c10::OperatorHandle& operation) {
  if (operation.schema().name() == "aten::batch_norm") return batch_norm;
  if (operation.hasTag(at::Tag::nondeterministic_seeded) && !takes_generator(operation.schema())) {
    return with_call_seed;
  }
  return forward;
}

}  // namespace toolkit
