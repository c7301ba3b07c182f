#pragma once

#include <cstdint>

namespace toolkit {

/// The physical cores that this process may use, within its CPU affinity and its cgroup's quota.
int64_t available_cores();

/// Whether this process may not use some of the machine's processors.
bool is_bound_to_some_cores();

/// Sets how many threads each tensor operation uses, for the whole process.
void set_compute_threads(int64_t count);

/// Makes tensor operations on the calling thread run on it alone.
void compute_on_this_thread_only();

}  // namespace toolkit
