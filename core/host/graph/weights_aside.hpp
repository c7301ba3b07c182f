#pragma once

#include <map>
#include <optional>
#include <set>

#include "host/record/scratch_file.hpp"

namespace toolkit {

/// Weights that packed ones have replaced. A recording for another shape may need them again, so
/// they wait in a scratch file, and take no memory until they are read.
class WeightsAside {
 public:
  /// Only these may move. A plugin may hold the address of any other tensor's numbers.
  using Storages = std::set<const c10::StorageImpl*>;

  explicit WeightsAside(Storages movable) : movable_(std::move(movable)) {}

  /// Moves the tensor's storage there, if it may, unless it is small or the disk has no room.
  /// Nothing may be using it meanwhile.
  void move(const at::Tensor& weight);
  /// Once it has been read again.
  void page_out(const at::Tensor& weight) const;

 private:
  Storages movable_;
  std::optional<ScratchFile> file_;
  std::map<const void*, at::Tensor> moved_;  ///< By their new addresses.
};

}  // namespace toolkit
