#pragma once
#include <cstdint>
inline int64_t tune_values[40];
inline int64_t T(int i, int64_t d) {
  return tune_values[i] == 0 ? d : tune_values[i] < 0 ? 0 : tune_values[i];
}
