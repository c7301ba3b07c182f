#include "host/train/buffers.hpp"

#include <ATen/ops/_foreach_copy.h>
#include <ATen/ops/cat.h>

namespace toolkit {

Buffers::Buffers(const ModelState& state) {
  for (const Slot& slot : state.slots()) {
    if (slot.is_buffer && slot.value.defined())
      by_type_[slot.dtype].push_back(as_stored(slot.value));
  }
}

std::vector<at::Tensor> Buffers::read() const {
  std::vector<at::Tensor> rows;
  rows.reserve(by_type_.size());
  for (const auto& [type, buffers] : by_type_) rows.push_back(at::cat(buffers));
  return rows;
}

void Buffers::write(const std::vector<at::Tensor>& rows) const {
  auto row = rows.begin();
  for (const auto& [type, buffers] : by_type_) {
    std::vector<int64_t> lengths;
    lengths.reserve(buffers.size());
    for (const at::Tensor& buffer : buffers) lengths.push_back(buffer.numel());
    at::_foreach_copy_(buffers, (row++)->split_with_sizes(lengths));
  }
}

}  // namespace toolkit
