#include "host/plugin/call.hpp"
#include "host/plugin/state.hpp"
#include "host/plugin/tensors.hpp"

namespace toolkit {

ModelState& state_in_making(const Call& call) {
  if (call.declaring == nullptr)
    throw Failure("only a model that is being created declares tensors");
  return *call.declaring;
}

const at::Tensor& value_in_pass(const Call& call, const Slot& slot) {
  if (call.state == nullptr)
    throw Failure("the tensor '{}' can be read only in a forward pass", slot.name);
  if (!slot.value.defined())
    throw Failure("the tensor '{}' is not among this stage's scopes", slot.name);
  return slot.value;
}

const tk_state_api kStateApi{
    .struct_size = sizeof(tk_state_api),
    .declare =
        [](tk_context* context, const tk_declaration* declaration, const tk_slot** slot) {
          return guarded(
              context, [&] { *slot = &state_in_making(Call::of(context)).declare(*declaration); });
        },
    .read =
        [](tk_context* context, const tk_slot* slot, tk_tensor** tensor) {
          return guarded(context,
                         [&] { *tensor = to_handle(value_in_pass(Call::of(context), *slot)); });
        },
    .is_training =
        [](const tk_context* context, const char* scope) {
          const ModelState* state = Call::of(context).state;
          return context->mode == TK_MODE_TRAIN && (state == nullptr || !state->is_frozen(scope));
        },
};

}  // namespace toolkit
