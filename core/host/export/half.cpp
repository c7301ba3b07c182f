#include "host/export/half.hpp"

#include <set>

namespace toolkit::onnx {
namespace {

bool is_layer(std::string_view name) {
  return name == "convolution" || name == "conv2d" || name == "conv3d" || name == "linear";
}

bool keeps_its_inputs_type(const std::string& name) {
  static const std::set<std::string> names{"add",
                                           "avg_pool2d",
                                           "avg_pool3d",
                                           "bmm",
                                           "cat",
                                           "chunk",
                                           "constant_pad_nd",
                                           "contiguous",
                                           "flatten",
                                           "gelu",
                                           "hardswish",
                                           "hardtanh",
                                           "leaky_relu",
                                           "matmul",
                                           "max_pool2d",
                                           "max_pool3d",
                                           "mul",
                                           "permute",
                                           "pixel_shuffle",
                                           "pixel_unshuffle",
                                           "relu",
                                           "reshape",
                                           "scaled_dot_product_attention",
                                           "select",
                                           "silu",
                                           "slice",
                                           "split",
                                           "split_with_sizes",
                                           "squeeze",
                                           "stack",
                                           "transpose",
                                           "unsqueeze",
                                           "upsample_bilinear2d",
                                           "upsample_nearest2d",
                                           "upsample_nearest3d",
                                           "upsample_trilinear3d",
                                           "view"};
  return names.contains(name);
}

bool fits_in_half(const at::Tensor& tensor) {
  return tensor.detach().to(at::kHalf).isfinite().all().item<bool>();
}

}  // namespace

bool computes_in_half(const Translation& translation, const Step& step) {
  const std::string& full_name = step.operation.operator_name().name;
  const std::string name = full_name.substr(full_name.rfind(':') + 1);
  if (!is_layer(name) && !keeps_its_inputs_type(name)) return false;
  return std::ranges::all_of(step.operands, [&](const Operand& operand) {
    if (operand.constant.isTensor()) {
      const at::Tensor& constant = operand.constant.toTensor();
      const bool is_learned_number = constant.numel() == 1 && translation.is_weight(constant);
      return (is_layer(name) || is_learned_number) && fits_in_half(constant);
    }
    return is_layer(name) || std::ranges::all_of(operand.values, [&](int value) {
             return translation.is_half(value);
           });
  });
}

}  // namespace toolkit::onnx
