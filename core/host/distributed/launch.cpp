#include "host/distributed/launch.hpp"

#include <regex>

#include "host/base/error.hpp"
#include "host/base/threads.hpp"

namespace toolkit {
namespace {

constexpr const char* kSpawned = "TOOLKIT_SPAWNED_RANK";
constexpr int64_t kDefaultPort = 29500;

int64_t number_in(const VariableSource& variables, const char* name, std::string_view owner) {
  const std::string text = variables(name);
  if (text.empty()) {
    throw InputError("{} is not set, though {} should set it; to run alone, pass --launcher none",
                     name, owner);
  }
  const std::optional<int64_t> number = parse_int(text);
  if (!number || *number < 0) throw InputError("{} must be a whole number, not '{}'", name, text);
  return *number;
}

void read_launcher(Launch& launch, const Launcher& launcher, const VariableSource& variables) {
  launch.launcher = launcher.name;
  launch.rank = number_in(variables, launcher.rank, launcher.name);
  launch.size = number_in(variables, launcher.size, launcher.name);
  if (launch.rank >= launch.size) {
    throw InputError("{} is {}, but must be below {}, which is {}", launcher.rank, launch.rank,
                     launcher.size, launch.size);
  }
  if (launch.size == 1) return;
  // SLURM lists the counts of all machines, as "4(x2),3". Without a count, each has one process.
  const std::string counts = variables(launcher.local_size);
  const int64_t count =
      std::max<int64_t>(parse_int(counts.substr(0, counts.find_first_of("(,"))).value_or(1), 1);
  launch.local_rank = variables(launcher.local_rank).empty()
                          ? launch.rank % count
                          : number_in(variables, launcher.local_rank, launcher.name);
  launch.local_size = std::max(count, launch.local_rank + 1);
}

void read_flags(Launch& launch, const Recipe& recipe) {
  launch.size = std::max<int64_t>(recipe.get<int64_t>("launch.world_size"), 1);
  launch.rank = recipe.get<int64_t>("launch.rank");
  if (launch.size == 1) launch.rank = std::max<int64_t>(launch.rank, 0);
  if (launch.rank < 0 || launch.rank >= launch.size) {
    throw InputError("with a --world-size of {}, --rank must be from 0 to {}", launch.size,
                     launch.size - 1);
  }
}

/// How many ranks this process must start; 1 if it is one itself.
int64_t ranks_to_start(const Launch& launch, const Recipe& recipe, int64_t devices,
                       const VariableSource& variables) {
  const auto replicas = recipe.get<int64_t>("parallel.nproc");
  if (!launch.launcher.empty() && launch.size > 1) {
    const int64_t asked = replicas * launch.partitions;
    if (replicas == 1 || asked == launch.size || asked == launch.local_size) return 1;
    throw InputError("{} started {} processes, which is not what --nproc {} asks for; leave it out",
                     launch.launcher, launch.size, replicas);
  }
  if (replicas > 1) return replicas * launch.partitions;
  if (!recipe.get<bool>("launch.per_device")) return launch.size == 1 ? launch.partitions : 1;
  if (!recipe.at("devices").empty()) return std::ssize(recipe.at("devices"));
  if (!variables("RANK_SIZE").empty()) return number_in(variables, "RANK_SIZE", "the script");
  return std::max(devices, launch.partitions);
}

void read_address(Launch& launch, const Recipe& recipe, const VariableSource& variables) {
  std::string host = recipe.text("launch.address");
  std::string port = recipe.text("launch.port");
  if (const std::string url = recipe.text("launch.url"); url != "env://") {
    std::smatch parts;
    if (!std::regex_match(url, parts, std::regex(R"(tcp://\[?([^\]/]+)\]?:(\d+)/?)")))
      throw InputError("--dist-url must be env:// or tcp://HOST:PORT, not '{}'", url);
    host = parts[1];
    port = parts[2];
  }
  if (host.empty()) host = variables("MASTER_ADDR");
  if (port.empty()) port = variables("MASTER_PORT");
  if (host.empty() && !launch.launcher.empty() && launch.local_size < launch.size) {
    throw InputError(
        "MASTER_ADDR is not set; set it, or pass --dist-url tcp://HOST:PORT, with the address of "
        "rank 0's machine");
  }
  if (!host.empty()) launch.host = host;
  launch.port = port.empty() ? kDefaultPort : parse_int(port).value_or(0);
  if (launch.port < 1 || launch.port > 65535)
    throw InputError("the port, of --dist-url or MASTER_PORT, must be 1 to 65535, not '{}'", port);
}

void read_spawned(Launch& launch, const std::string& variable) {
  const Json place = Json::parse(variable, nullptr, /*allow_exceptions=*/false);
  if (!place.is_array() || place.size() != 6) throw InputError("{} must not be set", kSpawned);
  launch.rank = place[0];
  launch.size = place[1];
  launch.device = launch.local_rank = place[2];
  launch.local_size = place[3];
  launch.host = place[4];
  launch.port = place[5];
}

}  // namespace

Launch Launch::from(const Recipe& recipe, int64_t devices, const VariableSource& variables) {
  Launch launch{.partitions = recipe.get<int64_t>("parallel.pipeline"),
                .timeout = recipe.get<double>("launch.timeout"),
                .backend = recipe.text("launch.backend")};
  if (launch.backend == "hccl") {
    throw InputError(
        "hccl is for Ascend devices, which no build supports; pass --dist-backend "
        "nccl for GPUs, or gloo");
  }
  if (const std::string spawned = variables(kSpawned); !spawned.empty()) {
    read_spawned(launch, spawned);
    return launch;
  }
  const Launcher* launcher = find_launcher(recipe.text("launch.launcher"), variables);
  // A launcher of one process, as srun on each machine, says nothing of a run of several commands.
  if (launcher != nullptr &&
      (variables(launcher->size) != "1" || recipe.get<int64_t>("launch.world_size") <= 1 ||
       recipe.get<int64_t>("launch.rank") < 0)) {
    read_launcher(launch, *launcher, variables);
    const std::string_view kind = launcher->flag;
    launch.devices_wrap = kind == "slurm";
    // A start-up script also gives each process its device by a flag.
    if (kind != "script" || recipe.at("device_index") == 0) launch.device = launch.local_rank;
  } else {
    read_flags(launch, recipe);
  }
  launch.serves = launch.rank == 0;
  if (launch.size > 1) read_address(launch, recipe, variables);
  if (const int64_t count = ranks_to_start(launch, recipe, devices, variables); count > 1) {
    launch.spawns = true;
    launch.local_size = count;
    launch.rank *= count;
    launch.size *= count;
  } else if (variables("TORCHELASTIC_USE_AGENT_STORE") == "True" &&
             variables("MASTER_PORT") == std::to_string(launch.port)) {
    launch.serves = false;  // torchrun itself listens there.
    launch.attempt = variables("TORCHELASTIC_RESTART_COUNT");
  }
  if (launch.size % launch.partitions != 0) {
    throw InputError("{} processes cannot be shared out among pipelines of {}; change --pipeline",
                     launch.size, launch.partitions);
  }
  return launch;
}

std::string Launch::url() const {
  return fmt::format("tcp://{}:{}", host.find(':') == std::string::npos ? host : "[" + host + "]",
                     port);
}

std::pair<const std::string, std::string> Launch::variable_for(int64_t local) const {
  return {kSpawned, to_text(Json::array({rank + local, size, local, local_size, host, port}))};
}

Recipe share_of_rank(const Recipe& recipe, const Launch& launch, const Registry& registry) {
  Json tree = recipe.tree();
  const int64_t replicas = std::max<int64_t>(launch.local_size / launch.partitions, 1);
  if (const Json& batch = recipe.at("launch.node_batch_size"); !batch.is_null()) {
    if (batch < replicas) {
      throw InputError("a batch of {} for the machine leaves none for some of its {} processes",
                       to_text(batch), replicas);
    }
    tree["train"]["batch_size"] = batch.get<int64_t>() / replicas;
  }
  if (const Json& workers = recipe.at("launch.node_workers"); !workers.is_null())
    tree["workers"] = (workers.get<int64_t>() + replicas - 1) / replicas;
  if (tree["threads"] == 0 && launch.local_size > 1) {
    // A launcher may have given each process cores of its own.
    const int64_t cores = available_cores();
    const bool bound = !launch.launcher.empty() && is_bound_to_some_cores();
    tree["threads"] = bound ? cores : std::max<int64_t>(cores / launch.local_size, 1);
  }
  // What this defaults to is settled now, so that a run may resume with another pipeline.
  Json& parallel = tree["parallel"];
  parallel["nproc"] = replicas;
  if (parallel["micro_batches"] == 0) parallel["micro_batches"] = launch.partitions > 1 ? 4 : 1;
  return {tree, registry};
}

}  // namespace toolkit
