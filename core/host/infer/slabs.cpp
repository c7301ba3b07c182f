#include "host/infer/slabs.hpp"

#include <ATen/ops/zeros.h>

#include "host/base/error.hpp"

namespace toolkit {

void SlabJoiner::append(const Record& slab) {
  int64_t planes = 0;
  for (Field field : slab.fields) {
    if (field.tensor.dim() < 3)
      throw InputError("sliding windows cannot predict '{}'; leave out --window", field.name);
    const at::Tensor values = field.tensor;
    const Field* known = whole_.find(field.name);
    if (known == nullptr || known->tensor.size(0) < values.size(0)) {
      std::vector<int64_t> shape = values.sizes().vec();
      shape[1] = planes_;
      field.tensor = at::zeros(shape, values.scalar_type());
      if (known != nullptr) field.tensor.narrow(0, 0, known->tensor.size(0)).copy_(known->tensor);
      whole_.set(field);
    }
    planes = values.size(1);
    whole_.find(field.name)
        ->tensor.narrow(0, 0, values.size(0))
        .narrow(1, done_, planes)
        .copy_(values);
  }
  done_ += planes;
}

}  // namespace toolkit
