#include "host/train/captured_pass.hpp"

#include <ATen/ops/_foreach_copy.h>
#include <torch/csrc/autograd/autograd.h>

namespace toolkit {
namespace {

std::vector<at::Tensor> defined_among(Gradients gradients) {
  std::erase_if(gradients, [](const at::Tensor& gradient) { return !gradient.defined(); });
  return gradients;
}

std::vector<at::Tensor> outputs_with(const Gradients& by_outputs, const Record& outputs) {
  std::vector<at::Tensor> tensors;
  for (size_t i = 0; i < by_outputs.size(); ++i) {
    if (by_outputs[i].defined()) tensors.push_back(outputs.fields[i].tensor);
  }
  return tensors;
}

}  // namespace

void backward_from(const Record& outputs, const Gradients& by_outputs) {
  torch::autograd::backward(outputs_with(by_outputs, outputs), defined_among(by_outputs));
}

Gradients gradients_from(const Record& outputs, const Gradients& by_outputs,
                         const std::vector<at::Tensor>& parameters) {
  return torch::autograd::grad(outputs_with(by_outputs, outputs), parameters,
                               defined_among(by_outputs), /*retain_graph=*/false,
                               /*create_graph=*/false, /*allow_unused=*/true);
}

void copy_gradients(const Gradients& to, const Gradients& from) {
  at::_foreach_copy_(defined_among(to), defined_among(from));
}

CapturedPass::CapturedPass(GraphCapture& capture, const Example& example, Gradients by_parameters)
    : by_outputs_(example.by_outputs), by_parameters_(std::move(by_parameters)) {
  Record batch = example.batch;
  for (Field& field : batch.fields) {
    if (example.trace.inputs().find(field.name) == nullptr) continue;
    field.tensor = field.tensor.clone();
    inputs_.set(field);
  }
  for (at::Tensor& gradient : by_outputs_) {
    if (gradient.defined()) gradient = gradient.clone();
  }
  forward_ = capture([&] { outputs_ = example.trace.repeat(example.forward, batch); });
  backward_ = capture([&] {
    copy_gradients(by_parameters_, gradients_from(outputs_, by_outputs_, example.parameters));
  });
  // Autograd's nodes remember the capture's stream, and an eager pass must not meet them.
  for (Field& field : outputs_.fields)
    field.tensor = field.tensor.detach().requires_grad_(field.tensor.requires_grad());
}

const Record& CapturedPass::forward(const Record& batch) const {
  for (const Field& input : inputs_.fields) input.tensor.copy_(batch.find(input.name)->tensor);
  forward_();
  return outputs_;
}

bool CapturedPass::fits(const Gradients& by_outputs) const {
  return std::ranges::equal(by_outputs, by_outputs_, {}, &at::Tensor::defined,
                            &at::Tensor::defined);
}

const Gradients& CapturedPass::backward(const Gradients& by_outputs) const {
  copy_gradients(by_outputs_, by_outputs);
  backward_();
  return by_parameters_;
}

}  // namespace toolkit
