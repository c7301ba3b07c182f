#pragma once

#include <vector>

#include "host/distributed/group.hpp"

namespace toolkit {

/// Sums the replicas' gradients, a bucket at a time while the backward pass runs.
///
/// c10d's Reducer regroups its buckets after a process's first step, which changes the order of
/// the sums, so a resumed run would not be exact. These buckets are fixed.
class GradientBuckets {
 public:
  /// `parameters` are in the order of their use. Alone, it does nothing and takes no memory.
  GradientBuckets(Group replicas, const std::vector<at::Tensor>& parameters);
  GradientBuckets(const GradientBuckets&) = delete;
  GradientBuckets& operator=(const GradientBuckets&) = delete;
  ~GradientBuckets();

  /// From now on, a gradient that is accumulated is final.
  void begin();
  /// Leaves the sums as the gradients. A parameter that no replica used gets none.
  void finish();

 private:
  struct Member {
    at::Tensor parameter;
    at::Tensor room;  ///< Its part of the bucket, with its strides.
    bool filled = false;
  };
  struct Bucket {
    std::vector<Member> members;
    at::Tensor memory;
    at::Tensor users;  ///< The end of `memory`: for each member, how many replicas used it.
    size_t filled = 0;
    Group::Wait summed;
  };

  void add_bucket(const std::vector<at::Tensor>& parameters);
  void fill(Bucket& bucket, size_t index);

  Group replicas_;
  std::vector<Bucket> buckets_;
  size_t started_ = 0;
  bool final_ = false;
};

}  // namespace toolkit
