#pragma once

#include <cstdint>

namespace toolkit {

/// The physical cores that this process may use, within its CPU affinity and its cgroup's quota.
int64_t available_cores();

/// Whether this process may not use some of the machine's processors.
bool is_bound_to_some_cores();

/// Sets how many threads each tensor operation uses, for the whole process.
void set_compute_threads(int64_t count);

/// The same for the operations that the calling thread starts.
void set_own_compute_threads(int64_t count);
inline void compute_on_this_thread_only() { set_own_compute_threads(1); }

}  // namespace toolkit
