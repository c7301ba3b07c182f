#include <ATen/core/grad_mode.h>
#include <torch/csrc/autograd/variable.h>

#include "host/ops/batch_statistics.hpp"
#include "host/ops/observer.hpp"
#include "host/plugin/call.hpp"
#include "host/plugin/pass_watcher.hpp"
#include "host/plugin/session.hpp"
#include "host/plugin/state.hpp"
#include "host/plugin/tensors.hpp"

namespace toolkit {
namespace {

void refuse_recording(const Call& call) {
  note_obstacle(call, "calls LibTorch itself");
  if (auto* observer = OperationObserver::active())
    observer->refuse("it calls LibTorch itself, through " TK_LIBTORCH_EXTENSION);
}

void bind_to_slot(Call& call, const Slot& slot, at::Tensor& tensor) {
  refuse_recording(call);
  const at::Tensor& value = value_in_pass(call, slot);
  if (call.statistics != nullptr && call.statistics->pools() &&
      slot.name.ends_with(".running_mean")) {
    call.session.log_once(Level::kWarning,
                          "the batch norms of a torch::nn module see only their own process's "
                          "micro-batch; the host cannot pool their statistics");
  }
  // A module keeps copies of its tensors as members, so the object behind them must change.
  tensor.unsafeGetTensorImpl()->set_autograd_meta(nullptr);  // Unlike detach_, it takes a view.
  tensor.set_data(value.detach());
  if (value.requires_grad() && at::GradMode::is_enabled())
    torch::autograd::impl::set_gradient_edge(tensor, torch::autograd::impl::gradient_edge(value));
}

}  // namespace

const tk_libtorch_api kLibTorchApi{
    .struct_size = sizeof(tk_libtorch_api),
    .unwrap =
        [](tk_context* context, tk_tensor* handle, void* tensor) {
          return guarded(context, [&] {
            refuse_recording(Call::of(context));
            *static_cast<at::Tensor*>(tensor) = from_handle(handle);
          });
        },
    .wrap =
        [](tk_context* context, const void* tensor, tk_tensor** handle) {
          return guarded(context,
                         [&] { *handle = to_handle(*static_cast<const at::Tensor*>(tensor)); });
        },
    .declare =
        [](tk_context* context, const tk_declaration* declaration, const void* tensor,
           const tk_slot** slot) {
          return guarded(context, [&] {
            *slot = &state_in_making(Call::of(context))
                         .declare(*declaration, static_cast<const at::Tensor*>(tensor)->detach());
          });
        },
    .bind =
        [](tk_context* context, const tk_slot* slot, void* tensor) {
          return guarded(context, [&] {
            bind_to_slot(Call::of(context), *slot, *static_cast<at::Tensor*>(tensor));
          });
        },
};

}  // namespace toolkit
