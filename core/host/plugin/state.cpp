#include "host/plugin/state.hpp"

#include <cmath>
#include <numbers>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>
#include <c10/util/accumulate.h>
#include <fnmatch.h>

#include "host/base/error.hpp"
#include "host/base/random.hpp"
#include "host/plugin/sized.hpp"
#include "host/plugin/tensors.hpp"

namespace toolkit {
namespace {

std::string parent_of(const std::string& name) {
  const size_t dot = name.rfind('.');
  return dot == std::string::npos ? "" : name.substr(0, dot);
}

at::Tensor initial_value(const Slot& slot, RandomKey key) {
  at::Tensor value = at::empty(slot.shape, slot.dtype);
  if (slot.first.defined()) return value.copy_(slot.first);
  const at::Generator generator = at::detail::createCPUGenerator(key.draw());
  switch (slot.initializer) {
    case TK_INIT_UNIFORM:
      return value.uniform_(slot.a, slot.b, generator);
    case TK_INIT_NORMAL:
      return value.normal_(slot.a, slot.b, generator);
    case TK_INIT_TRUNCATED_NORMAL: {
      const double bound = std::erf(2 / std::numbers::sqrt2);
      value.uniform_(-bound, bound, generator).erfinv_();
      return value.mul_(slot.b * std::numbers::sqrt2).add_(slot.a);
    }
    case TK_INIT_PATTERN:
      value.view({-1, std::ssize(slot.pattern)})
          .copy_(at::tensor(at::ArrayRef<double>(slot.pattern)));
      return value;
    default:
      return value.fill_(slot.a);
  }
}

/// Convolutions follow their weights' layout, and are faster with the channels last.
at::MemoryFormat layout_of(const Slot& slot) {
  if (slot.first.defined()) return at::MemoryFormat::Contiguous;
  if (slot.shape.size() == 4) return at::MemoryFormat::ChannelsLast;
  return slot.shape.size() == 5 ? at::MemoryFormat::ChannelsLast3d : at::MemoryFormat::Contiguous;
}

/// With the strides of an initial value: `contiguous` keeps those that suit both layouts, as a 1x1
/// kernel's do, and ATen chooses kernels by them.
at::Tensor unset_value(const Slot& slot) {
  const at::Tensor value = at::empty(slot.shape, slot.dtype);
  return value.is_contiguous(layout_of(slot)) ? value
                                              : at::empty(slot.shape, slot.dtype, layout_of(slot));
}

}  // namespace

bool is_named_by(const Slot& slot, const std::string& pattern) {
  return fnmatch(pattern.c_str(), slot.name.c_str(), 0) == 0 ||
         fnmatch((pattern + ".*").c_str(), slot.name.c_str(), 0) == 0;
}

const Slot& ModelState::declare(const tk_declaration& given, const at::Tensor& first) {
  const tk_declaration declaration = sized_copy(given, "a tk_declaration", &tk_declaration::name);
  Slot slot{.name = declaration.name,
            .backbone_name = std::nullopt,
            .shape = {declaration.shape, declaration.shape + declaration.rank},
            .dtype = to_scalar_type(declaration.dtype),
            .is_buffer = (declaration.flags & TK_STATE_BUFFER) != 0,
            .decays = (declaration.flags & TK_STATE_NO_DECAY) == 0,
            .initializer = declaration.initializer,
            .a = declaration.a,
            .b = declaration.b,
            .pattern = {declaration.pattern, declaration.pattern + declaration.pattern_size},
            .first = first};
  if (declaration.backbone_name != nullptr) slot.backbone_name = declaration.backbone_name;

  const auto require = [&](bool holds, std::string_view rule) {
    if (!holds) throw Failure("cannot declare the tensor '{}': {}", slot.name, rule);
  };
  require(!slot.name.empty() && slot.name.find('/') == std::string::npos,
          "a name must not be empty or have a slash");
  require(!by_name_.contains(slot.name), "the name is taken");
  require(std::ranges::all_of(slot.shape, [](int64_t size) { return size > 0; }),
          "its sizes must be positive");
  require(slot.is_buffer || slot.dtype == at::kFloat, "a parameter must be float32");
  require(slot.initializer >= TK_INIT_CONSTANT && slot.initializer <= TK_INIT_PATTERN,
          "its initialiser is unknown");
  require(slot.initializer != TK_INIT_PATTERN ||
              (!slot.pattern.empty() &&
               c10::multiply_integers(slot.shape) % std::ssize(slot.pattern) == 0),
          "its pattern must fit it a whole number of times");
  require(!first.defined() || first.sizes() == slot.shape, "its first values have another shape");

  const Slot& stored = slots_.emplace_back(std::move(slot));
  by_name_[stored.name] = &stored;
  return stored;
}

void ModelState::place_on(at::Device device) {
  device_ = device;
  if (device.is_cpu()) return;
  at::globalContext().lazyInitDevice(device.type());
  at::accelerator::setDeviceIndex(device.index());
}

void ModelState::initialize(std::optional<int64_t> seed) {
  const RandomKey key = RandomKey(seed.value_or(0)) / "init";
  for (Slot& slot : slots_) {
    slot.value.reset();
    if (held_ && !is_within(slot.name, *held_)) continue;
    slot.value = seed || slot.is_buffer
                     ? initial_value(slot, key / slot.name).contiguous(layout_of(slot))
                     : unset_value(slot);
    slot.value = slot.value.to(device_);
    slot.value.set_requires_grad(!slot.is_buffer && !slot.frozen);
  }
  batch_counters_.clear();
  for (const Slot& slot : slots_) {
    const auto counter = by_name_.find(parent_of(slot.name) + ".num_batches_tracked");
    if (slot.value.defined() && counter != by_name_.end() && slot.name.ends_with(".running_mean")) {
      batch_counters_[slot.value.unsafeGetTensorImpl()] = counter->second->value;
    }
  }
}

void ModelState::freeze(const Strings& patterns) {
  for (const std::string& pattern : patterns) {
    bool matched = false;
    for (Slot& slot : slots_) {
      if (!(pattern == "backbone" && slot.backbone_name) && !is_named_by(slot, pattern)) continue;
      matched = slot.frozen = true;
      if (slot.value.defined()) slot.value.set_requires_grad(false);
    }
    if (!matched) {
      throw InputError("train.freeze: '{}' matches none of the model's tensors, such as {}",
                       pattern, slots_.empty() ? "(it has none)" : slots_.front().name);
    }
  }
  scope_frozen_.clear();
  for (const Slot& slot : slots_) {
    for (std::string scope = slot.name; !scope.empty();) {
      scope = parent_of(scope);
      scope_frozen_.try_emplace(scope, true).first->second &= slot.frozen;
    }
  }
}

bool ModelState::is_frozen(std::string scope) const {
  while (!scope.empty() && !scope_frozen_.contains(scope)) scope = parent_of(scope);
  const auto found = scope_frozen_.find(scope);
  return found != scope_frozen_.end() && found->second;
}

std::vector<const Slot*> ModelState::trainable() const {
  std::vector<const Slot*> found;
  for (const Slot& slot : slots_) {
    if (slot.value.defined() && !slot.is_buffer && !slot.frozen) found.push_back(&slot);
  }
  return found;
}

Tensors ModelState::tensors() const {
  Tensors all;
  for (const Slot& slot : slots_) {
    if (slot.value.defined()) all[slot.name] = slot.value.detach();
  }
  return all;
}

int64_t ModelState::parameter_count() const {
  int64_t count = 0;
  for (const Slot& slot : slots_) count += slot.is_buffer ? 0 : c10::multiply_integers(slot.shape);
  return count;
}

int64_t ModelState::frozen_count() const {
  int64_t count = 0;
  for (const Slot& slot : slots_)
    count += slot.frozen && !slot.is_buffer ? c10::multiply_integers(slot.shape) : 0;
  return count;
}

at::Tensor ModelState::batch_counter(const at::Tensor& running_mean) const {
  const auto found = batch_counters_.find(running_mean.unsafeGetTensorImpl());
  return found == batch_counters_.end() ? at::Tensor() : found->second;
}

}  // namespace toolkit
