// The C++ types that a tk_dtype names.
#pragma once

#include <cstdint>
#include <type_traits>

#include "toolkit/abi/tensor.h"

namespace tk {

template <class T>
constexpr tk_dtype dtype_of() {
  if constexpr (std::is_same_v<T, bool>) return TK_BOOL;
  if constexpr (std::is_same_v<T, uint8_t>) return TK_UINT8;
  if constexpr (std::is_same_v<T, int8_t>) return TK_INT8;
  if constexpr (std::is_same_v<T, uint16_t>) return TK_UINT16;
  if constexpr (std::is_same_v<T, int16_t>) return TK_INT16;
  if constexpr (std::is_same_v<T, int32_t>) return TK_INT32;
  if constexpr (std::is_same_v<T, int64_t>) return TK_INT64;
  if constexpr (std::is_same_v<T, float>) return TK_FLOAT32;
  if constexpr (std::is_same_v<T, double>) return TK_FLOAT64;
  return 0;
}

template <class T>
concept Element = dtype_of<T>() != 0;

}  // namespace tk
