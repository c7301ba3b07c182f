#include "host/ops/autocast.hpp"

#include <ATen/autocast_mode.h>

namespace toolkit {

Autocast::Autocast(at::DeviceType device, at::ScalarType type)
    : device_(device),
      was_enabled_(at::autocast::is_autocast_enabled(device)),
      was_caching_(at::autocast::is_autocast_cache_enabled()) {
  if (type == at::kFloat) return;
  at::autocast::set_autocast_dtype(device, type);
  at::autocast::set_autocast_enabled(device, true);
  // A cached weight goes stale at the next step, and one from a pass without gradients has none.
  at::autocast::set_autocast_cache_enabled(false);
}

Autocast::~Autocast() {
  at::autocast::set_autocast_enabled(device_, was_enabled_);
  at::autocast::set_autocast_cache_enabled(was_caching_);
}

std::optional<at::ScalarType> Autocast::type_for(const at::Tensor& tensor) {
  const at::DeviceType device = tensor.device().type();
  if (!at::autocast::is_autocast_enabled(device) || !tensor.is_floating_point() ||
      tensor.scalar_type() == at::kDouble) {
    return std::nullopt;
  }
  return at::autocast::get_autocast_dtype(device);
}

}  // namespace toolkit
