// The ONNX form of each operation.
#pragma once

#include <functional>
#include <map>
#include <numeric>
#include <string>

#include "host/export/site.hpp"

namespace toolkit::onnx {

/// Adds the nodes of one step, and returns its results. They need not have the right type yet.
using Conversion = std::function<Wires(Site& site)>;
/// By name and overload, as "aten::add.Tensor".
using Conversions = std::map<std::string, Conversion>;

// Each is defined in the file of its name.
Conversions convert_arithmetic();
Conversions convert_layers();
Conversions convert_layout();
Conversions convert_reductions();
Conversions convert_sampling();

inline const Conversions& conversions() {
  static const Conversions all = [] {
    Conversions joined;
    for (const auto part : {convert_arithmetic, convert_layers, convert_layout, convert_reductions,
                            convert_sampling}) {
      joined.merge(part());
    }
    return joined;
  }();
  return all;
}

/// The type to compute in: runtimes have few kernels for booleans and narrow integers.
inline at::ScalarType working_type(at::ScalarType dtype) {
  return c10::isFloatingType(dtype) || dtype == at::kLong ? dtype : at::kInt;
}

inline Ints counting_to(int64_t count) {
  Ints numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

}  // namespace toolkit::onnx
