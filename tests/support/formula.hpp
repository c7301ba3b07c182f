// Weights that follow from their names alone, so that tests need not store them.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

namespace toolkit::test {

/// The elements of a tensor in order, each between -1 and 1.
class FormulaNoise {
 public:
  explicit FormulaNoise(const std::string& name) {
    for (const char letter : name)
      hash_ = (hash_ ^ static_cast<unsigned char>(letter)) * 0x100000001B3;
  }

  double next() {
    uint64_t z = hash_ += 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return static_cast<double>((z ^ z >> 31) >> 40) / (1 << 23) - 1;
  }

 private:
  uint64_t hash_ = 0xCBF29CE484222325;
};

/// A weight is `noise * factor + offset`.
struct FormulaScale {
  double factor;
  double offset;
};

inline FormulaScale formula_scale(const std::string& name, const std::vector<int64_t>& shape) {
  if (name.ends_with(".num_batches_tracked")) return {0, 0};
  if (shape.size() >= 2)
    return {std::sqrt(3 / std::accumulate(shape.begin() + 1, shape.end(), 1.0, std::multiplies())),
            0};
  if (name.ends_with("running_var")) return {0.5, 1};
  return name.ends_with("weight") ? FormulaScale{0.25, 0.75} : FormulaScale{0.1, 0};
}

}  // namespace toolkit::test
