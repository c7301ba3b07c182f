#include "host/plugin/dispatch.hpp"

#include <mutex>

#include <ATen/Context.h>
#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>

#include "host/kernels/layout.hpp"
#include "host/ops/autocast.hpp"
#include "host/ops/batch_statistics.hpp"
#include "host/ops/deferred.hpp"
#include "host/ops/deferred_image.hpp"
#include "host/ops/fusable.hpp"
#include "host/ops/observer.hpp"
#include "host/ops/ordered.hpp"
#include "host/ops/randomness.hpp"
#include "host/plugin/arguments.hpp"
#include "host/plugin/state.hpp"

namespace toolkit {
namespace {

using torch::jit::Stack;

void materialize(Stack& stack) {
  for (c10::IValue& value : stack) {
    if (value.isTensor()) value = materialized(value.toTensor());
  }
}

void forward(Call& /*call*/, const c10::OperatorHandle& operation, Stack& stack) {
  if (operation.schema().is_mutable()) materialize_deferred();
  materialize(stack);
  operation.callBoxed(stack);
}

/// For random operations, such as dropout, that can only use the process-wide generator: it is
/// seeded from the call's for the length of the operation.
void with_call_seed(Call& call, const c10::OperatorHandle& operation, Stack& stack) {
  const uint64_t seed = call.random_bits();
  if (!draws_random_numbers(operation, stack)) return forward(call, operation, stack);
  if (MaskedDropout::serves(operation, stack) && !stack[0].toTensor().is_meta()) {
    const MaskedDropout dropout(stack);
    const at::Tensor mask = dropout.new_mask();
    dropout.draw(mask, seed);
    return stack.assign({dropout.apply(mask)});
  }
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  at::Generator generator = at::globalContext().defaultGenerator(device_among(stack));
  const auto restore = c10::make_scope_exit(
      [&generator, saved = generator.get_state()] { generator.set_state(saved); });
  generator.set_current_seed(seed);
  forward(call, operation, stack);
}

/// What the host's own kernels are to multiply in; nothing if they are not to be used. In mixed
/// precision they are quicker than LibTorch's, unless those have AMX.
std::optional<kernels::Arithmetic> own_arithmetic(const at::Tensor& input) {
  if (!kernels::own_kernels_in_use() || !input.is_cpu()) return std::nullopt;
  const auto type = Autocast::type_for(input);
  if (!type) return kernels::Arithmetic::kFloat32;
  if (type != at::kBFloat16 || !kernels::multiplies_pairs() || kernels::has_matrix_units())
    return std::nullopt;
  return kernels::Arithmetic::kBFloat16;
}

void convolve_narrow(at::ScalarType type, const c10::OperatorHandle& operation, Stack& stack) {
  // On a volume that is thinner than the kernel, oneDNN's 16-bit gradient of the weights is garbage
  // and writes out of bounds (seen in LibTorch 2.13).
  const at::Tensor& input = stack[0].toTensor();
  const at::Tensor& weight = stack[1].toTensor();
  const bool too_thin =
      input.is_cpu() && input.dim() == 5 && weight.dim() == 5 && input.size(2) < weight.size(2);
  for (c10::IValue& value : stack) {
    if (value.isTensor()) value = value.toTensor().to(too_thin ? at::kFloat : type);
  }
  const c10::impl::ExcludeDispatchKeyGuard as_they_are(c10::autocast_dispatch_keyset);
  operation.callBoxed(stack);
  stack[0] = stack[0].toTensor().to(type);
}

void convolution(Call& call, const c10::OperatorHandle& operation, Stack& stack) {
  materialize(stack);
  if (const auto arithmetic = own_arithmetic(stack[0].toTensor())) {
    at::Tensor output = kernels::convolve(stack[0].toTensor(), convolution_of(stack), *arithmetic);
    if (output.defined()) return stack.assign({std::move(output)});
  }
  // On the CPU, LibTorch's autocast knows only the operations above and below this one.
  if (const auto type = Autocast::type_for(stack[0].toTensor()))
    return convolve_narrow(*type, operation, stack);
  forward(call, operation, stack);
}

void linear(Call& call, const c10::OperatorHandle& operation, Stack& stack) {
  materialize(stack);
  const at::Tensor& input = stack[0].toTensor();
  at::Tensor output;
  if (const auto arithmetic = own_arithmetic(input); arithmetic && kernels::is_plain_float(input)) {
    if (const auto layer = linear_of(input.sizes(), stack)) {
      RECORD_FUNCTION("aten::linear", c10::ArrayRef<const c10::IValue>(stack.data(), stack.size()));
      const at::Tensor image =
          kernels::convolve(kernels::rows_as_image(input), *layer, *arithmetic);
      output = kernels::image_as_rows(image, input.sizes());
    }
  }
  if (output.defined()) return stack.assign({std::move(output)});
  forward(call, operation, stack);
}

void attention(Call& call, const c10::OperatorHandle& operation, Stack& stack) {
  materialize(stack);
  if (own_arithmetic(stack[0].toTensor())) {
    if (at::Tensor output = own_attention(stack); output.defined()) {
      call.random_bits();  // Later draws must not depend on whose kernel this was.
      return stack.assign({std::move(output)});
    }
  }
  with_call_seed(call, operation, stack);
}

void gelu(Call& call, const c10::OperatorHandle& operation, Stack& stack) {
  materialize(stack);
  if (kernels::own_kernels_in_use()) {
    if (at::Tensor output = own_gelu(stack); output.defined())
      return stack.assign({std::move(output)});
  }
  forward(call, operation, stack);
}

/// Sees to the running statistics of a batch norm in training. Returns its result if that had to
/// be computed too.
at::Tensor prepare_training_norm(const Call& call, Stack& stack) {
  const at::Tensor& input = stack[0].toTensor();
  c10::IValue& running_mean = stack[3];
  BatchStatistics* const statistics = call.statistics;
  if (input.dim() < 2) return {};
  if (running_mean.isTensor() && input.numel() == input.size(1) &&
      (statistics == nullptr || !statistics->is_shared())) {
    // One value a channel, as from a batch of one on a 1x1 map, has no variance. The running
    // statistics serve instead, and stay as they are.
    stack[5] = false;
    return {};
  }
  const at::Tensor counter = running_mean.isTensor() && call.state != nullptr
                                 ? call.state->batch_counter(running_mean.toTensor())
                                 : at::Tensor();
  if (statistics != nullptr && statistics->pools())
    return statistics->normalize(input, batch_norm_of(stack), counter);
  if (statistics != nullptr && statistics->is_repeating()) {
    running_mean = stack[4] = c10::IValue();
  } else if (counter.defined()) {
    counter.add_(1);
  }
  return {};
}

/// Defers the norm if the kernels serve it.
void normalize(Call& call, const c10::OperatorHandle& operation, Stack& stack,
               const std::optional<kernels::BatchNorm>& norm) {
  // Only a forward pass materialises what is left, and a recording's constants must be real.
  if (norm && kernels::own_kernels_in_use() && call.state != nullptr &&
      OperationObserver::active() == nullptr) {
    if (auto pending = kernels::begin_batch_norm(stack[0].toTensor(), *norm))
      return stack.assign({defer(std::move(*pending))});
  }
  forward(call, operation, stack);
}

void batch_norm(Call& call, const c10::OperatorHandle& operation, Stack& stack) {
  materialize(stack);
  if (stack[5].toBool()) {
    if (at::Tensor output = prepare_training_norm(call, stack); output.defined())
      return stack.assign({std::move(output)});
  }
  normalize(call, operation, stack, batch_norm_of(stack));
}

void group_norm(Call& call, const c10::OperatorHandle& operation, Stack& stack) {
  materialize(stack);
  normalize(call, operation, stack, instance_norm_of(stack[0].toTensor().sizes(), stack));
}

void add(Call& call, const c10::OperatorHandle& operation, Stack& stack) {
  for (const size_t side : {0, 1}) {
    if (pending_norm(stack[side].toTensor()) == nullptr) continue;
    // This comes first, since the two may be the same tensor.
    const at::Tensor addend = materialized(stack[1 - side].toTensor());
    const kernels::PendingNorm* norm = pending_norm(stack[side].toTensor());
    if (norm == nullptr || norm->addend.defined() || !stack[2].toScalar().equal(1) ||
        !kernels::is_float_batch(addend) || addend.sizes() != norm->input.sizes()) {
      break;
    }
    kernels::PendingNorm sum = *norm;
    sum.addend = addend;
    return stack.assign({defer(std::move(sum))});
  }
  forward(call, operation, stack);
}

void activate(Call& call, const c10::OperatorHandle& operation, Stack& stack) {
  if (const kernels::PendingNorm* norm = pending_norm(stack[0].toTensor())) {
    if (const auto activation = activation_of(operation.schema().name(), stack))
      return stack.assign({kernels::finish_batch_norm(*norm, *activation)});
  }
  forward(call, operation, stack);
}

void resize_bilinearly(Call& call, const c10::OperatorHandle& operation, Stack& stack) {
  if (!needs_ordered_gradient(stack[0].toTensor())) return forward(call, operation, stack);
  stack.assign({ordered_bilinear(stack[0].toTensor(), stack[1].toIntVector(), stack[2].toBool(),
                                 stack[3].toOptional<double>(), stack[4].toOptional<double>())});
}

void sample_grid(Call& call, const c10::OperatorHandle& operation, Stack& stack) {
  const at::Tensor& input = stack[0].toTensor();
  const at::Tensor& grid = stack[1].toTensor();
  if (!(needs_ordered_gradient(input) || needs_ordered_gradient(grid)) || stack[2].toInt() != 0 ||
      stack[3].toInt() != 0) {
    return forward(call, operation, stack);
  }
  stack.assign({ordered_grid_sample(input, grid, stack[4].toBool())});
}

void slice(Call& call, const c10::OperatorHandle& operation, Stack& stack) {
  if (is_deferred_image(stack[0].toTensor()) && stack[2].isInt() && stack[3].isInt() &&
      stack[4].toInt() == 1) {
    at::Tensor part =
        slice_deferred(stack[0].toTensor(), stack[1].toInt(), stack[2].toInt(), stack[3].toInt());
    if (part.defined()) return stack.assign({std::move(part)});
  }
  forward(call, operation, stack);
}

void draft(Call& call, const c10::OperatorHandle& operation, Stack& stack) {
  if (!is_deferred_image(stack[0].toTensor())) return forward(call, operation, stack);
  const std::vector<int64_t> least = stack[1].toIntVector();
  stack.assign({decoded_draft(stack[0].toTensor(), least.at(0), least.at(1))});
}

}  // namespace

Kernel choose_kernel(const c10::OperatorHandle& operation) {
  const auto& [name, overload] = operation.operator_name();
  if (name == "aten::convolution" && overload.empty()) return convolution;
  if (name == "aten::linear" && overload.empty()) return linear;
  if (name == "aten::scaled_dot_product_attention" && overload.empty()) return attention;
  if (name == "aten::gelu" && overload.empty()) return gelu;
  if (name == "aten::batch_norm" && overload.empty()) return batch_norm;
  if (name == "aten::group_norm" && overload.empty()) return group_norm;
  if (name == "aten::add" && overload == "Tensor") return add;
  if (name == "aten::slice" && overload == "Tensor") return slice;
  if (name == "aten::upsample_bilinear2d" && overload.empty()) return resize_bilinearly;
  if (name == "aten::grid_sampler" && overload.empty()) return sample_grid;
  if (name == "toolkit::draft") return draft;
  if (is_activation(name) && overload.empty()) return activate;
  if (operation.hasTag(at::Tag::nondeterministic_seeded) && !takes_generator(operation.schema())) {
    return with_call_seed;
  }
  return forward;
}

}  // namespace toolkit
