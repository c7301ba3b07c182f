#include "host/base/threads.hpp"

#include <algorithm>
#include <fstream>
#include <set>
#include <string>

#include <ATen/Parallel.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

namespace toolkit {

int64_t available_cores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
    return at::intraop_default_num_threads();
  std::set<std::string> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    std::string siblings = std::to_string(cpu);
    std::ifstream(
        fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu)) >>
        siblings;
    cores.insert(siblings);
  }
  int64_t count = std::ssize(cores);
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    count = std::min(count, (quota + period - 1) / period);
  }
  return std::max<int64_t>(count, 1);
}

bool is_bound_to_some_cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 &&
         CPU_COUNT(&allowed) < sysconf(_SC_NPROCESSORS_ONLN);
}

void set_compute_threads(int64_t count) {
  at::internal::lazy_init_num_threads();
  at::set_num_threads(static_cast<int>(count));
}

void set_own_compute_threads(int64_t count) {
  // LibTorch would otherwise apply the process-wide count at this thread's first operation.
  // Its library and ours each remember separately whether that has happened.
  at::internal::lazy_init_num_threads();
  at::get_num_threads();
  // Looked up, not linked: each LibTorch brings an OpenMP runtime of its own.
  for (const char* name : {"omp_set_num_threads", "MKL_Set_Num_Threads_Local"}) {
    if (void* function = dlsym(RTLD_DEFAULT, name))
      reinterpret_cast<void (*)(int)>(function)(static_cast<int>(count));
  }
}

}  // namespace toolkit
