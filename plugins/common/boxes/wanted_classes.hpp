#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "common/boxes/objects.hpp"
#include "toolkit/sdk.hpp"

namespace common {

/// Which classes a codec reports, by its option "classes".
inline std::vector<bool> wanted_classes(const tk::Setup& setup) {
  const std::vector<std::string> names = class_names(setup.description);
  const std::vector<std::string> chosen = setup.options["classes"].list<std::string>();
  std::vector<bool> wanted(names.size(), chosen.empty());
  for (const std::string& name : chosen) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
      std::string known;
      for (const std::string& other : names) known += (known.empty() ? "" : ", ") + other;
      throw tk::BadInput("the network has no class '", name, "'; it has: ", known);
    }
    wanted[found - names.begin()] = true;
  }
  return wanted;
}

}  // namespace common
