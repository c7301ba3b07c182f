#pragma once

#include <span>

#include <ATen/core/function_schema.h>
#include <ATen/core/stack.h>
#include <c10/util/FunctionRef.h>

#include "host/plugin/call.hpp"

namespace toolkit {

/// A plugin's tagged arguments as the values that `schema` asks for, with its defaults filled in.
/// LibTorch itself only asserts on a wrong one.
torch::jit::Stack to_stack(Call& call, const c10::FunctionSchema& schema,
                           std::span<const tk_argument> arguments);

/// Whether a plugin made it on the CPU, and it is no mere number.
bool is_constant(const at::Tensor& argument);

/// In an argument that is a tensor or a list of them; any other is left as it is.
void replace_tensors(c10::IValue& value, c10::function_ref<at::Tensor(const at::Tensor&)> replace);

/// Plugins name no device, so their constants and generators follow the other arguments to theirs.
void move_to_one_device(Call& call, const c10::FunctionSchema& schema, torch::jit::Stack& stack);

/// An operation's results as tensors: lists flattened, numbers of rank 0, and None undefined.
std::vector<at::Tensor> to_tensors(const torch::jit::Stack& results);

bool takes_generator(const c10::FunctionSchema& schema);

/// The accelerator that any of the arguments is on, or else the CPU.
at::Device device_among(const torch::jit::Stack& arguments);

}  // namespace toolkit
