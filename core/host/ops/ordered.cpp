#include "host/ops/ordered.hpp"

#include <cstdlib>

#include <ATen/Context.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/embedding_bag.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/upsample_bilinear2d.h>
#include <ATen/ops/upsample_linear1d.h>
#include <torch/csrc/autograd/custom_function.h>

namespace toolkit {
namespace {

/// Resizing is linear, so its gradient is a product with each axis's transposed weights.
struct OrderedBilinear : torch::autograd::Function<OrderedBilinear> {
  static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& input,
                            const std::vector<int64_t>& size, bool align_corners,
                            std::optional<double> scale_y, std::optional<double> scale_x) {
    context->saved_data["sizes"] = input.sizes();
    context->saved_data["align_corners"] = align_corners;
    context->saved_data["scale_y"] = scale_y;
    context->saved_data["scale_x"] = scale_x;
    return at::upsample_bilinear2d(input, size, align_corners, scale_y, scale_x);
  }

  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                 const torch::autograd::variable_list& gradients) {
    auto& saved = context->saved_data;
    const std::vector<int64_t> sizes = saved["sizes"].toIntVector();
    at::Tensor gradient =
        gradients[0].to(c10::promoteTypes(gradients[0].scalar_type(), at::kFloat));
    for (const int64_t axis : {3, 2}) {
      const at::Tensor weights = at::upsample_linear1d(  // [1, in, out]
          at::eye(sizes[axis], gradient.options()).unsqueeze(0), {gradient.size(axis)},
          saved["align_corners"].toBool(),
          saved[axis == 2 ? "scale_y" : "scale_x"].toOptional<double>());
      gradient = gradient.transpose(axis, 3).matmul(weights[0].t()).transpose(axis, 3);
    }
    return {gradient, {}, {}, {}, {}};
  }
};

/// The two cells on either side of each place along an axis, in a new last dimension.
struct Neighbours {
  Neighbours(const at::Tensor& unit, int64_t count, bool align_corners) {
    const auto length = static_cast<double>(align_corners ? count - 1 : count);
    const at::Tensor place =
        unit.add(1).mul(length / 2).sub(align_corners ? 0 : 0.5).clamp(-2, count + 1);
    const at::Tensor low = place.detach().floor();
    const at::Tensor both = at::stack({low, low.add(1)}, -1);
    const at::Tensor inside = both.nan_to_num().clamp(0, count - 1);
    const at::Tensor share = place.sub(low);
    cells = inside.to(at::kLong);
    weights = at::stack({share.neg().add(1), share}, -1).mul(inside.eq(both));
  }

  at::Tensor cells;
  at::Tensor weights;  ///< 0 for a cell that would be outside.
};

}  // namespace

void use_ordered_kernels() {
  setenv("CUBLAS_WORKSPACE_CONFIG", ":4096:8", /*overwrite=*/0);
  at::Context& context = at::globalContext();
  // A plugin that calls an operation without an ordered kernel is still trained, with a warning.
  context.setDeterministicAlgorithms(true, /*warn_only=*/true);
  context.setDeterministicFillUninitializedMemory(false);
  // In that mode the fused kernels of attention keep their atomics.
  context.setSDPUseFlash(false);
  context.setSDPUseMemEfficient(false);
  context.setSDPUseCuDNN(false);
}

bool needs_ordered_gradient(const at::Tensor& input) {
  return !input.is_cpu() && input.dim() == 4 && input.requires_grad() &&
         at::GradMode::is_enabled() && at::globalContext().deterministicAlgorithms();
}

at::Tensor ordered_bilinear(const at::Tensor& input, at::IntArrayRef size, bool align_corners,
                            std::optional<double> scale_y, std::optional<double> scale_x) {
  return OrderedBilinear::apply(input, size.vec(), align_corners, scale_y, scale_x);
}

at::Tensor ordered_grid_sample(const at::Tensor& input, const at::Tensor& grid,
                               bool align_corners) {
  TORCH_CHECK(
      input.dim() == 4 && grid.dim() == 4 && grid.size(0) == input.size(0) && grid.size(3) == 2,
      "the grid must be [B, h, w, 2] for an input [B, C, H, W], not ", grid.sizes(), " for ",
      input.sizes());
  const at::ScalarType type = c10::promoteTypes(input.scalar_type(), grid.scalar_type());
  const at::ScalarType wide = c10::promoteTypes(type, at::kFloat);
  const Neighbours x(grid.select(3, 0).to(wide), input.size(3), align_corners);  // [B, h, w, 2]
  const Neighbours y(grid.select(3, 1).to(wide), input.size(2), align_corners);
  const at::Tensor images = at::arange(input.size(0), x.cells.options()).view({-1, 1, 1, 1});
  const at::Tensor rows =
      x.cells.unsqueeze(3).add(y.cells.add(images, input.size(2)).unsqueeze(4), input.size(3));
  // Each sample is a bag of four pixels, and the gradient of a bag is summed after a sort.
  const at::Tensor samples = std::get<0>(at::embedding_bag(
      input.permute({0, 2, 3, 1}).flatten(0, 2).to(wide).contiguous(), rows.flatten(),
      at::arange(0, rows.numel(), 4, rows.options()), /*scale_grad_by_freq=*/false, /*mode=*/0,
      /*sparse=*/false, x.weights.unsqueeze(3).mul(y.weights.unsqueeze(4)).flatten()));
  return samples.view({grid.size(0), grid.size(1), grid.size(2), input.size(1)})
      .permute({0, 3, 1, 2})
      .to(type);
}

void KernelWarnings::process(const c10::Warning& warning) {
  const std::string& text = warning.msg();
  const size_t end = text.find(" does not have a deterministic implementation");
  monitor_.log_once(Level::kWarning,
                    end == std::string::npos
                        ? "LibTorch: " + text
                        : text.substr(0, end) +
                              " adds in no fixed order, so a resumed run may differ from an "
                              "unbroken one");
}

}  // namespace toolkit
