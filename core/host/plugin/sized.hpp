// Reading structs that start with struct_size, whichever version of the headers they are from.
#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>

#include "host/base/error.hpp"

namespace toolkit {

/// The size that a struct had when it was first released. Specialise it when the struct grows.
template <class Struct>
inline constexpr size_t kFirstSize = sizeof(Struct);

template <class Struct>
bool is_sized(const Struct& given) {
  return given.struct_size >= kFirstSize<Struct>;
}

/// A copy in which the members that `given` is too old for are zero. Throws, naming it as `what`,
/// if it is too small, or if one of the `required` members is null.
template <class Thrown = Failure, class Struct, class... Members>
Struct sized_copy(const Struct& given, std::string_view what, Members... required) {
  Struct copy{};
  std::memcpy(&copy, &given, std::min(given.struct_size, sizeof(Struct)));
  if (!is_sized(given)) throw Thrown("{} has a wrong struct_size", what);
  if ((... || (copy.*required == nullptr)))
    throw Thrown("{} lacks a function, or another member, that it needs", what);
  return copy;
}

}  // namespace toolkit
