#include "host/export/pixel_graph.hpp"

#include "host/ops/observer.hpp"
#include "host/record/pixels.hpp"

namespace toolkit {

void record_pixel_scale(Record& batch, const Json& description) {
  const std::optional<PixelScale> scale = pixel_scale(description);
  if (!scale) return;
  const auto call = [](const char* name, const char* overload, torch::jit::Stack stack) {
    OperationObserver::active()->take(
        c10::Dispatcher::singleton().findSchemaOrThrow(name, overload), stack);
    return stack[0].toTensor();
  };
  for (Field& field : batch.fields) {
    if (field.role != TK_ROLE_IMAGE) continue;
    const at::Tensor shifted = call("aten::sub", "Tensor", {field.tensor, scale->offset, 1});
    const at::Tensor levels = call("aten::div", "Tensor", {shifted, scale->step});
    field.tensor = call("aten::clamp", "", {levels, 0.0, 255.0});
  }
}

}  // namespace toolkit
