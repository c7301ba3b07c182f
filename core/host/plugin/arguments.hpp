#pragma once

#include <span>

#include <ATen/core/function_schema.h>
#include <ATen/core/stack.h>

#include "host/plugin/call.hpp"

namespace toolkit {

/// A plugin's tagged arguments as the values that `schema` asks for, with its defaults filled in.
/// LibTorch itself only asserts on a wrong one.
torch::jit::Stack to_stack(Call& call, const c10::FunctionSchema& schema,
                           std::span<const tk_argument> arguments);

/// An operation's results as tensors: lists flattened, numbers of rank 0, and None undefined.
std::vector<at::Tensor> to_tensors(const torch::jit::Stack& results);

bool takes_generator(const c10::FunctionSchema& schema);

/// The accelerator that any of the arguments is on, or else the CPU.
at::Device device_among(const torch::jit::Stack& arguments);

}  // namespace toolkit
