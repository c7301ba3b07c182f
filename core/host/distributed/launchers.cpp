#include "host/distributed/launchers.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <set>
#include <vector>

#include <fmt/format.h>
#include <unistd.h>

#include "host/base/text.hpp"

namespace toolkit {
namespace {

/// In the order in which they usually lie within each other.
constexpr std::array<Launcher, 4> kLaunchers{{
    {"pytorch", "torchrun", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    {"mpi", "Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"slurm", "SLURM", "SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID",
     "SLURM_STEP_TASKS_PER_NODE"},
    {"script", "a start-up script", "RANK_ID", "RANK_SIZE", "DEVICE_ID", "DEVICE_NUM"},
}};

bool is_slurm(const Launcher& launcher) { return std::string_view(launcher.flag) == "slurm"; }

/// sbatch and salloc give their one shell a rank too, but only srun starts a process for each task.
bool is_in_slurm_step(const VariableSource& variables) {
  // From here on, the numbers stand for the batch script, salloc's shell and the like.
  constexpr int64_t kFirstSpecialStep = 0xFFFFFFF0;
  for (const char* name : {"SLURM_STEP_ID", "SLURM_STEPID"}) {
    if (variables(name).empty()) continue;
    const int64_t step = parse_int(variables(name)).value_or(-1);
    return step >= 0 && step < kFirstSpecialStep;
  }
  return !variables("SLURM_STEP_NUM_TASKS").empty() ||
         !variables("SLURM_STEP_TASKS_PER_NODE").empty();
}

bool has_left_its_variables(const Launcher& launcher, const VariableSource& variables) {
  if (variables(launcher.rank).empty()) return false;
  return is_slurm(launcher) ? is_in_slurm_step(variables) : !variables(launcher.size).empty();
}

/// 0 if it cannot be told.
int64_t parent_of_process(int64_t process) {
  std::ifstream status(fmt::format("/proc/{}/status", process));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("PPid:")) return parse_int(trim(line.substr(5))).value_or(0);
  }
  return 0;
}

/// Through how many processes the launcher's variables were handed down to this one.
int64_t times_inherited(const Launcher& launcher, const VariableSource& variables) {
  int64_t count = 0;
  for (int64_t process = getppid(); process > 0; process = parent_of_process(process), ++count) {
    std::ifstream file(fmt::format("/proc/{}/environ", process));
    std::set<std::string> entries;
    for (std::string entry; std::getline(file, entry, '\0');) entries.insert(entry);
    for (const char* name : {launcher.rank, launcher.size}) {
      if (!entries.contains(fmt::format("{}={}", name, variables(name)))) return count;
    }
  }
  return count;
}

}  // namespace

const Launcher* find_launcher(const std::string& wanted, const VariableSource& variables) {
  std::vector<const Launcher*> found;
  for (const Launcher& launcher : kLaunchers) {
    if (wanted == "auto" ? has_left_its_variables(launcher, variables) : wanted == launcher.flag)
      found.push_back(&launcher);
  }
  if (found.empty()) return nullptr;
  const Launcher* innermost = std::ranges::min(found, {}, [&](const Launcher* launcher) {
    return std::pair(times_inherited(*launcher, variables),
                     is_slurm(*launcher) && variables(launcher->size) == "1");
  });
  // A wrapper that only copies a launcher's rank and size knows less than that launcher.
  const auto source = std::ranges::find_if(found, [&](const Launcher* other) {
    return variables(innermost->local_rank).empty() && !variables(other->local_rank).empty() &&
           variables(other->rank) == variables(innermost->rank) &&
           variables(other->size) == variables(innermost->size);
  });
  return source != found.end() ? *source : innermost;
}

}  // namespace toolkit
