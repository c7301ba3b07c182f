#pragma once

#include <functional>
#include <string>
#include <vector>

#include "host/base/json.hpp"
#include "host/data/record.hpp"
#include "host/model/state.hpp"

namespace toolkit {

/// One piece of a model's forward pass; toolkit/abi/stages.h has the contract.
struct Stage {
  std::string name;
  Strings scopes;
  Strings reads;
  Strings writes;
};

/// Throws unless every tensor of `state` belongs to exactly one stage. `label` names the model.
std::vector<Stage> parse_stages(const Json& described, const ModelState& state,
                                const std::string& label);

using StageRunner = std::function<Record(size_t index, const Record& inputs)>;

/// Runs the stages in order. A field is let go as soon as no later stage reads it.
Record run_stages(const std::vector<Stage>& stages, Record batch, const StageRunner& run);

}  // namespace toolkit
