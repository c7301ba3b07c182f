// From config.json to a model's options, and from a file's names to the model's. A key that is
// absent has the value that transformers gives it.
#pragma once

#include "toolkit/sdk.hpp"

namespace hugging_face {

void import_detr(const tk::Node& config, tk::Record& tensors, const tk::NodeWriter& model);
void import_dfine(const tk::Node& config, tk::Record& tensors, const tk::NodeWriter& model);

/// Throws unless the key is absent, or has the one value that the toolkit's network has.
template <class T>
void require_usual(const tk::Node& map, const char* key, const T& usual) {
  bool holds = !map[key];
  if constexpr (std::ranges::range<T> && !std::same_as<T, std::string>) {
    holds = holds || map[key].list<typename T::value_type>() == usual;
  } else {
    holds = holds || map[key].as<T>() == usual;
  }
  if (!holds)
    throw tk::BadInput("its '", key,
                       "' is not that of the published networks, which is all that is supported");
}

}  // namespace hugging_face
