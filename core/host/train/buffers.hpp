#pragma once

#include <map>
#include <vector>

#include "host/plugin/state.hpp"

namespace toolkit {

/// A model's buffers, which are many and small, as one tensor for each of their types.
class Buffers {
 public:
  explicit Buffers(const ModelState& state);

  std::vector<at::Tensor> read() const;
  void write(const std::vector<at::Tensor>& rows) const;

 private:
  std::map<at::ScalarType, std::vector<at::Tensor>> by_type_;  ///< As rows.
};

}  // namespace toolkit
