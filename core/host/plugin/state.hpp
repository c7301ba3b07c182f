#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include <ATen/core/Tensor.h>

#include "host/base/text.hpp"
#include "toolkit/abi/state.h"

/// One tensor that a model declared.
struct tk_slot {
  std::string name;
  std::optional<std::string> backbone_name;
  std::vector<int64_t> shape;
  at::ScalarType dtype;
  bool is_buffer;
  bool decays;
  tk_initializer initializer;
  double a;
  double b;
  std::vector<double> pattern;

  at::Tensor first{};  ///< If defined, it takes the initialiser's place, and its layout is kept.

  at::Tensor value{};  ///< Undefined until the state is initialised.
  bool frozen = false;
};

namespace toolkit {

struct Call;

using Slot = tk_slot;
using Tensors = std::map<std::string, at::Tensor>;

/// `pattern` is a scope or a glob.
bool is_named_by(const Slot& slot, const std::string& pattern);

/// A model's parameters and buffers, in the order of their declaration.
class ModelState {
 public:
  const Slot& declare(const tk_declaration& given, const at::Tensor& first = {});

  /// Both take effect at the next `initialize`. Only the tensors below `scopes` are then held, and
  /// the others left undefined; without any scopes, all are.
  void place_on(at::Device device);
  void hold_only(std::optional<Strings> scopes) { held_ = std::move(scopes); }
  at::Device device() const { return device_; }

  /// Allocates every tensor. Its values depend only on the seed and its own name. Without a
  /// seed, parameters are left unset, for a caller that goes on to load them all.
  void initialize(std::optional<int64_t> seed);

  /// Each pattern is "backbone", a scope or a glob, and must match something.
  void freeze(const Strings& patterns);
  /// Whether all the tensors below `scope` are frozen; with none, those below its parent.
  bool is_frozen(std::string scope) const;

  const std::deque<Slot>& slots() const { return slots_; }
  /// These two are of the tensors that are held.
  std::vector<const Slot*> trainable() const;
  Tensors tensors() const;
  /// These two are of the whole model.
  int64_t parameter_count() const;
  int64_t frozen_count() const;

  /// The num_batches_tracked beside a running mean, or an undefined tensor.
  at::Tensor batch_counter(const at::Tensor& running_mean) const;

 private:
  at::Device device_ = at::kCPU;
  std::optional<Strings> held_;
  std::deque<Slot> slots_;
  std::unordered_map<std::string, const Slot*> by_name_;
  std::unordered_map<std::string, bool> scope_frozen_;
  std::unordered_map<const void*, at::Tensor> batch_counters_;
};

/// Throws unless the call creates a model.
ModelState& state_in_making(const Call& call);

/// Throws unless the call is a forward pass that may read the slot.
const at::Tensor& value_in_pass(const Call& call, const Slot& slot);

}  // namespace toolkit
