#include "host/bridge/call.hpp"
#include "host/bridge/tensors.hpp"
#include "host/model/state.hpp"

namespace toolkit {

const tk_state_api kStateApi{
    .struct_size = sizeof(tk_state_api),
    .declare =
        [](tk_context* context, const tk_declaration* declaration, const tk_slot** slot) {
          return guarded(context, [&] {
            ModelState* state = Call::of(context).declaring;
            if (state == nullptr)
              throw Failure("only a model that is being created declares tensors");
            if (declaration->struct_size < sizeof(tk_declaration)) {
              throw Failure("a tk_declaration has a wrong struct_size");
            }
            *slot = &state->declare(*declaration);
          });
        },
    .read =
        [](tk_context* context, const tk_slot* slot, tk_tensor** tensor) {
          return guarded(context, [&] {
            if (Call::of(context).state == nullptr)
              throw Failure("the tensor '{}' can be read only in a forward pass", slot->name);
            if (!slot->value.defined())
              throw Failure("the tensor '{}' is not among this stage's scopes", slot->name);
            *tensor = to_handle(slot->value);
          });
        },
    .is_training =
        [](const tk_context* context, const char* scope) {
          const ModelState* state = Call::of(context).state;
          return context->mode == TK_MODE_TRAIN && (state == nullptr || !state->is_frozen(scope));
        },
};

}  // namespace toolkit
