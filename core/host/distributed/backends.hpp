// c10d's process groups. Its headers are slow to compile, so few files include this one.
#pragma once

#include <chrono>

#include <torch/csrc/distributed/c10d/Backend.hpp>

namespace toolkit {

struct Backends {
  c10::intrusive_ptr<c10d::Backend> host;    ///< Gloo.
  c10::intrusive_ptr<c10d::Backend> device;  ///< NCCL, or null.
};

/// On the current device. Throws in a build without NCCL.
c10::intrusive_ptr<c10d::Backend> make_nccl(const c10::intrusive_ptr<c10d::Store>& store, int rank,
                                            int size, std::chrono::milliseconds timeout);

}  // namespace toolkit
