#pragma once

#include <map>

#include "host/distributed/group.hpp"
#include "host/kernels/normalization.hpp"

namespace toolkit {

/// Batch norm in training, for when a forward pass sees only part of a batch, or sees it twice.
class BatchStatistics {
 public:
  /// Statistics are taken over all the ranks of `shared`. With `deferred`, the running ones move
  /// only at `commit`, by those of all the passes since the last.
  BatchStatistics(Group shared, bool deferred) : shared_(std::move(shared)), deferred_(deferred) {}

  /// A pass that is repeated for its gradients must leave the running statistics alone.
  void set_repeating(bool repeating) { repeating_ = repeating; }
  bool is_repeating() const { return repeating_; }
  bool is_shared() const { return shared_.size() > 1; }
  /// Whether `normalize` must take the place of the usual batch norm.
  bool pools() const { return is_shared() || deferred_; }

  /// `counter` is the norm's num_batches_tracked, or undefined. The result may be deferred.
  at::Tensor normalize(const at::Tensor& input, const kernels::BatchNorm& norm,
                       const at::Tensor& counter);
  void commit();

 private:
  struct Update {
    kernels::BatchNorm norm;
    at::Tensor counter;
    at::Tensor moments;
  };

  static void apply(const Update& update);

  Group shared_;
  bool deferred_;
  bool repeating_ = false;
  std::map<const void*, Update> updates_;  ///< By running mean.
};

}  // namespace toolkit
