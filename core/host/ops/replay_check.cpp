#include "host/ops/replay_check.hpp"

#include <ATen/Context.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>

#include "host/base/error.hpp"

namespace toolkit {

at::Tensor in_one_row(const std::vector<at::Tensor>& tensors, at::Device device) {
  std::vector<at::Tensor> rows{at::empty({0}, at::dtype(at::kFloat).device(device))};
  for (const at::Tensor& tensor : tensors) {
    if (tensor.defined()) rows.push_back(tensor.detach().flatten().to(at::kFloat));
  }
  return at::cat(rows);
}

at::Tensor in_one_row(const Record& record, at::Device device) {
  std::vector<at::Tensor> tensors;
  tensors.reserve(record.fields.size());
  for (const Field& field : record.fields) tensors.push_back(field.tensor);
  return in_one_row(tensors, device);
}

bool is_all_finite(const at::Tensor& tensor) { return tensor.isfinite().all().item<bool>(); }

bool replay_agrees(const at::Tensor& expected, const at::Tensor& found) {
  constexpr double kUnorderedTolerance = 0.02;
  if (at::globalContext().deterministicAlgorithms()) return found.equal(expected);
  return found.sub(expected).norm().item<double>() <=
         kUnorderedTolerance * expected.norm().item<double>();
}

std::string capture_failure() {
  const std::string cause = current_error().what();
  return "the capture failed: " + cause.substr(0, cause.find('\n'));
}

}  // namespace toolkit
