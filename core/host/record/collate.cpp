#include "host/record/collate.hpp"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/tensor.h>

#include "host/base/error.hpp"

namespace toolkit {
namespace {

/// Whether two samples' tensors can be joined by that rule.
bool fit_together(const at::Tensor& a, const at::Tensor& b, tk_batching rule) {
  if (a.dim() != b.dim() || a.dtype() != b.dtype()) return false;
  if (rule == TK_BATCH_RAGGED) return a.dim() > 0 && a.sizes().slice(1) == b.sizes().slice(1);
  return rule == TK_BATCH_PAD || a.sizes() == b.sizes();
}

std::vector<at::Tensor> gather(const std::vector<Record>& samples, const Field& first) {
  std::vector<at::Tensor> tensors;
  for (const Record& sample : samples) {
    const Field* field = sample.find(first.name);
    if (field == nullptr) {
      throw InputError("cannot batch {} with {}: only the first has the field '{}'",
                       samples.front().text("name"), sample.text("name"), first.name);
    }
    if (!fit_together(first.tensor, field->tensor, first.batching)) {
      throw InputError(
          "cannot batch {} with {}: their '{}' is {} and {}; add a transform that makes them alike",
          samples.front().text("name"), sample.text("name"), first.name,
          c10::str(first.tensor.dtype(), first.tensor.sizes()),
          c10::str(field->tensor.dtype(), field->tensor.sizes()));
    }
    tensors.push_back(field->tensor);
  }
  return tensors;
}

at::Tensor pad_and_stack(const std::vector<at::Tensor>& tensors) {
  std::vector<int64_t> shape(tensors.front().dim() + 1, 0);
  shape[0] = std::ssize(tensors);
  for (const at::Tensor& tensor : tensors) {
    for (int64_t d = 0; d < tensor.dim(); ++d)
      shape[d + 1] = std::max(shape[d + 1], tensor.size(d));
  }
  at::Tensor batch = tensors.front().new_zeros(shape);
  for (int64_t i = 0; i < shape[0]; ++i) {
    at::Tensor corner = batch[i];
    for (int64_t d = 0; d < corner.dim(); ++d) corner = corner.narrow(d, 0, tensors[i].size(d));
    corner.copy_(tensors[i]);
  }
  return batch;
}

at::Tensor stack_in(HostMemory memory, const std::vector<at::Tensor>& tensors) {
  if (memory == HostMemory::kPaged) return at::stack(tensors);
  std::vector<int64_t> shape = tensors.front().sizes().vec();
  shape.insert(shape.begin(), std::ssize(tensors));
  at::Tensor batch = at::empty(shape, tensors.front().options().pinned_memory(true),
                               tensors.front().unsqueeze(0).suggest_memory_format());
  at::stack_out(batch, tensors);
  return batch;
}

}  // namespace

Batch collate(const std::vector<Record>& samples, HostMemory memory) {
  Batch batch;
  batch.first = samples.at(0);
  for (const Record& sample : samples) batch.names.push_back(sample.text("name"));
  for (Field field : samples.at(0).fields) {
    if (field.batching == TK_BATCH_NONE) continue;
    const std::vector<at::Tensor> tensors = gather(samples, field);
    if (field.batching == TK_BATCH_RAGGED) {
      std::vector<int64_t> counts;
      counts.reserve(tensors.size());
      for (const at::Tensor& tensor : tensors) counts.push_back(tensor.size(0));
      batch.record.set({field.name + ".counts", at::tensor(at::IntArrayRef(counts))});
      field.tensor = at::cat(tensors);
    } else {
      field.tensor =
          field.batching == TK_BATCH_PAD ? pad_and_stack(tensors) : stack_in(memory, tensors);
    }
    batch.record.set(std::move(field));
  }
  if (memory == HostMemory::kPinned) {
    for (Field& field : batch.record.fields) field.tensor = field.tensor.pin_memory();
  }
  return batch;
}

}  // namespace toolkit
