#pragma once

#include <functional>
#include <string>
#include <vector>

#include "host/base/json.hpp"
#include "host/plugin/state.hpp"
#include "host/record/record.hpp"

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

/// Runs the stages from `begin` to before `end`, letting a field go as soon as no later stage reads
/// it. Returns the fields that are still needed, or after the last stage the model's outputs.
Record run_stages(const std::vector<Stage>& stages, size_t begin, size_t end, Record batch,
                  const StageRunner& run);

}  // namespace toolkit
