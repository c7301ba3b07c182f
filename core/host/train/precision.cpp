#include "host/train/precision.hpp"

#include <ATen/ops/_amp_foreach_non_finite_check_and_unscale.h>
#include <ATen/ops/full.h>
#include <ATen/ops/where.h>

#include "host/base/error.hpp"

namespace toolkit {
namespace {

constexpr double kFirstScale = 1 << 16;
constexpr double kLargestScale = 1 << 24;
constexpr int64_t kStepsToDouble = 2000;

}  // namespace

Precision Precision::from(const Recipe& recipe, at::Device device) {
  Precision precision;
  const std::string level = recipe.text("precision.level");
  std::string scale = lowercase(recipe.text("precision.loss_scale"));
  if (recipe.get<bool>("precision.amp") && level != "O0") {
    const std::string type = recipe.text("precision.type");
    const bool half = type == "auto" ? !device.is_cpu() : type == "float16";
    precision.type = half ? at::kHalf : at::kBFloat16;
    precision.rounds_weights = level == "O3";
    if (scale == "auto") scale = precision.rounds_weights ? "1" : "dynamic";
  }
  if (scale == "auto") return precision;
  const std::optional<double> number = parse_float(scale);
  precision.dynamic = scale == "dynamic" || number == -1;
  if (!precision.dynamic && !(number > 0 && number <= 1e30)) {
    throw InputError("--loss-scale must be a positive number, or dynamic or -1, not '{}'", scale);
  }
  precision.scale = precision.dynamic ? kFirstScale : number;
  return precision;
}

std::string Precision::text() const {
  if (!scale) return "Computing in float32";
  return fmt::format("Computing in {}{}, with a {} loss scale of {}",
                     type == at::kFloat  ? "float32"
                     : type == at::kHalf ? "float16"
                                         : "bfloat16",
                     rounds_weights ? " without float32 weights" : "",
                     dynamic ? "dynamic" : "static", *scale);
}

LossScaler::LossScaler(double scale, bool dynamic, at::Device device)
    : dynamic_(dynamic),
      scale_(at::full({}, scale, at::dtype(at::kFloat).device(device))),
      unskipped_(at::full({}, 0, at::dtype(at::kLong).device(device))) {}

at::Tensor LossScaler::unscale(const std::vector<at::Tensor>& gradients) const {
  at::Tensor overflow = scale_.new_zeros({});
  if (!gradients.empty())
    at::_amp_foreach_non_finite_check_and_unscale_(gradients, overflow, scale_.reciprocal());
  return overflow;
}

void LossScaler::update(const at::Tensor& overflow, const at::Tensor& bad_loss) {
  const at::Tensor too_large = overflow.logical_and(bad_loss.logical_not());
  unskipped_.add_(bad_loss.logical_not()).masked_fill_(too_large, 0);
  if (!dynamic_) return;
  const at::Tensor grows = unskipped_.ge(kStepsToDouble);
  const at::Tensor larger = scale_.mul(2).clamp_max(kLargestScale);
  scale_.copy_(at::where(too_large, scale_.div(2), at::where(grows, larger, scale_)));
  unskipped_.masked_fill_(grows, 0);
}

Tensors LossScaler::state() const {
  return {{"loss_scaler0/loss_scale", scale_}, {"loss_scaler0/unskipped", unskipped_}};
}

}  // namespace toolkit
