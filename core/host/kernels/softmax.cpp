#include "host/kernels/softmax.hpp"

#include <ATen/record_function.h>

#include "host/kernels/layout.hpp"
#include "host/kernels/work.hpp"

namespace toolkit::kernels {

at::Tensor softmax_of_rows(const at::Tensor& input) {
  if (!is_plain_float(input) || input.dim() == 0) return {};
  RECORD_FUNCTION("toolkit::softmax", {});
  at::Tensor output = input.clone(at::MemoryFormat::Contiguous);
  const int64_t columns = input.size(-1);
  const Rows values{output.data_ptr<float>(), columns};
  for_each_range(input.numel() / columns, columns, [&](Range rows) {
    const Buffer moments(2 * rows.size());
    const Softmax task{values.from(rows.begin), rows.size(), columns, 1, moments.data()};
    simd().exponentiate(task);
    simd().divide_by_totals(task);
  });
  return output;
}

}  // namespace toolkit::kernels
