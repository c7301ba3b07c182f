#include "host/plugin/stages.hpp"

#include <span>

#include "host/base/error.hpp"

namespace toolkit {
namespace {

bool is_read_later(std::span<const Stage> later, const std::string& field) {
  for (const Stage& stage : later) {
    if (std::ranges::count(stage.reads, field) != 0) return true;
    if (std::ranges::count(stage.writes, field) != 0) return false;
  }
  return false;
}

Record select_fields(const Record& from, const Strings& names, const Stage& stage,
                     std::string_view lack) {
  Record selected;
  for (const std::string& name : names) {
    const Field* field = from.find(name);
    if (field == nullptr) throw Failure("the stage '{}' {} '{}'", stage.name, lack, name);
    selected.set(*field);
  }
  return selected;
}

}  // namespace

std::vector<Stage> parse_stages(const Json& described, const ModelState& state,
                                const std::string& label) {
  std::vector<Stage> stages;
  for (const Json& stage : described) {
    stages.push_back({stage.value("name", ""), stage.value("scopes", Strings()),
                      stage.value("reads", Strings()), stage.value("writes", Strings())});
  }
  if (stages.empty()) throw Failure("{} described no stages", label);
  for (const Slot& slot : state.slots()) {
    const auto owners = std::ranges::count_if(
        stages, [&](const Stage& stage) { return is_within(slot.name, stage.scopes); });
    if (owners != 1) {
      throw Failure("{}: '{}' must belong to one stage, not to {}", label, slot.name, owners);
    }
  }
  return stages;
}

Record run_stages(const std::vector<Stage>& stages, size_t begin, size_t end, Record batch,
                  const StageRunner& run) {
  Record written;
  for (size_t index = begin; index < end; ++index) {
    const Stage& stage = stages[index];
    const Record inputs = select_fields(batch, stage.reads, stage, "finds no field");
    written = select_fields(run(index, inputs), stage.writes, stage, "did not write");
    for (const Field& field : written.fields) batch.set(field);
    std::erase_if(batch.fields, [&](const Field& field) {
      return !is_read_later(std::span(stages).subspan(index + 1), field.name);
    });
  }
  return end == stages.size() ? written : batch;
}

}  // namespace toolkit
