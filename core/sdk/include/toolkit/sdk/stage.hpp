#pragma once

#include <functional>
#include <string>
#include <vector>

#include "toolkit/sdk/record.hpp"

namespace tk {

/// One piece of a model's forward pass; toolkit/abi/stages.h has the contract.
struct Stage {
  std::string name;
  std::vector<std::string> scopes;
  std::vector<std::string> reads;
  std::vector<std::string> writes;
  std::function<void(const Record& inputs, Record& outputs)> run;
};

}  // namespace tk
