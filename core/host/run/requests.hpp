// What a command says of the network to open, and of where its results go.
#pragma once

#include <string>

#include "host/base/files.hpp"
#include "host/base/json.hpp"

namespace toolkit {

/// A trained network: a checkpoint, or a plugin with a file of weights or with those that it
/// carries.
struct NetworkSource {
  fs::path checkpoint;
  std::string plugin;
  Json user;  ///< The user's changes to the recipe. With `plugin`, they may name the weights.
  bool averaged = false;  ///< Take the moving average of the weights, which a checkpoint may hold.
};

struct OutputRequest {
  fs::path folder;  ///< If empty, nothing is written.
  bool overlay = false;
  std::string address{};  ///< If set, the folder is new, and the caller uploads it there.
};

}  // namespace toolkit
