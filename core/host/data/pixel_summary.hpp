#pragma once

#include <string>

#include <fmt/format.h>

#include "host/base/json.hpp"

namespace toolkit {

/// A sentence on the "pixel_range" of a description, which must have one.
inline std::string pixel_summary(const Json& description) {
  const auto range = description.at("pixel_range").get<std::vector<double>>();
  std::string text = "Pixel values are scaled from";
  for (size_t i = 0; i + 1 < range.size(); i += 2)
    text += fmt::format("{} {:g} .. {:g}", i > 0 ? "," : "", range[i], range[i + 1]);
  return text + (range.size() > 2 ? ", band by band," : "") + " to the levels 0 .. 255";
}

}  // namespace toolkit
