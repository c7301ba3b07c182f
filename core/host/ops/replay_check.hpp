// For holding a graph's first replay to an eager pass.
#pragma once

#include "host/record/record.hpp"

namespace toolkit {

/// A copy of all the defined ones' numbers, in one row of float32.
at::Tensor in_one_row(const std::vector<at::Tensor>& tensors, at::Device device);
at::Tensor in_one_row(const Record& record, at::Device device);

bool is_all_finite(const at::Tensor& tensor);

/// To the bit, unless kernels may add in no fixed order.
bool replay_agrees(const at::Tensor& expected, const at::Tensor& found);

/// The exception being handled, as a reason for not using graphs.
std::string capture_failure();

}  // namespace toolkit
