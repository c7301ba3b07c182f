// Registers an existing torch::nn::Module as a model:
//     Net make(const tk::Setup& setup) { return Net(setup.description["classes"].size()); }
//     TK_PLUGIN(tk::torch_model<make>("net"))
// `make` returns a module holder or a shared pointer. Its `forward` takes the batch of images, and
// returns a tensor, or a vector or tuple of them. docs/plugins.md says what such a model gives up.
#pragma once

#include <mutex>
#include <set>
#include <tuple>

#include <ATen/Context.h>
#include <torch/nn/module.h>

#include "toolkit/sdk.hpp"

namespace tk {
namespace detail {

inline const tk_libtorch_api& libtorch() {
  const auto* api =
      static_cast<const tk_libtorch_api*>(tk::host().extension(TK_LIBTORCH_EXTENSION));
  if (api == nullptr) throw Error(TK_FAILED, "this host lacks " TK_LIBTORCH_EXTENSION);
  return *api;
}

/// Modules draw from LibTorch's global generators. Until the lock goes, they follow the context's.
inline std::unique_lock<std::mutex> seed_libtorch() {
  static std::mutex mutex;
  std::unique_lock lock(mutex);
  at::manual_seed(tk::host().context->random_bits(context()));
  return lock;
}

}  // namespace detail

inline at::Tensor to_torch(const Tensor& tensor) {
  at::Tensor unwrapped;
  check(detail::libtorch().unwrap(context(), tensor.handle(), &unwrapped));
  return unwrapped;
}

inline Tensor from_torch(const at::Tensor& tensor) {
  tk_tensor* handle = nullptr;
  check(detail::libtorch().wrap(context(), &tensor, &handle));
  return Tensor::adopt(handle);
}

namespace detail {

inline std::vector<at::Tensor> as_list(std::vector<at::Tensor> tensors) { return tensors; }
inline std::vector<at::Tensor> as_list(const at::Tensor& tensor) { return {tensor}; }
template <class... Tensors>
std::vector<at::Tensor> as_list(const std::tuple<Tensors...>& tensors) {
  return std::apply([](const auto&... each) { return std::vector<at::Tensor>{each...}; }, tensors);
}

template <auto Make>
class TorchModel {
 public:
  explicit TorchModel(const Setup& setup) : module_(make_seeded(setup)) {
    std::set<const void*> seen;  // A tied tensor has several names.
    for (const auto& named : {module_->named_parameters(), module_->named_buffers()}) {
      for (const auto& item : named) {
        if (seen.insert(item.value().unsafeGetTensorImpl()).second)
          declare(item.key(), item.value());
      }
    }
    scopes_.emplace_back("", module_->shared_from_this());
    for (const auto& item : module_->named_modules("", /*include_self=*/false))
      scopes_.emplace_back(item.key(), item.value());
  }

  void forward(const Record& batch, Record& outputs) const {
    // Modules often call `view`, which needs this layout.
    const at::Tensor images = to_torch(batch["image"]).contiguous();
    const auto lock = seed_libtorch();
    for (Bound& it : bound_) {
      check(libtorch().bind(context(), it.slot, &it.tensor));
      it.memory = it.tensor.const_data_ptr();
    }
    // Parents come before their children, which therefore have the last word.
    for (const auto& [scope, module] : scopes_)
      module->train(tk::host().state->is_training(context(), scope.c_str()));
    const std::vector<at::Tensor> results = as_list(module_->forward(images));
    for (const Bound& it : bound_) {
      if (it.tensor.const_data_ptr() != it.memory)
        throw Error(TK_FAILED,
                    concat("it replaced the data of '", it.name, "'; change it in place"));
    }
    for (size_t i = 0; i < results.size(); ++i)
      outputs.set(results.size() == 1 ? "output" : concat("output", i), from_torch(results[i]));
  }

 private:
  struct Bound {
    std::string name;
    const tk_slot* slot;
    at::Tensor tensor;
    const void* memory = nullptr;
  };

  static auto make_seeded(const Setup& setup) {
    const auto lock = seed_libtorch();
    return Make(setup);
  }

  void declare(const std::string& name, const at::Tensor& tensor) {
    tk_declaration declaration{};
    declaration.struct_size = sizeof(declaration);
    declaration.name = name.c_str();
    declaration.shape = tensor.sizes().data();
    declaration.rank = tensor.sizes().size();
    declaration.dtype = from_torch(tensor).dtype();
    declaration.flags = tensor.requires_grad() ? 0 : TK_STATE_BUFFER;
    const tk_slot* slot = nullptr;
    check(libtorch().declare(context(), &declaration, &tensor, &slot));
    bound_.push_back({name, slot, tensor});
  }

  // Changed only under the lock of `seed_libtorch`.
  mutable std::invoke_result_t<decltype(Make), const Setup&> module_;
  mutable std::vector<Bound> bound_;
  std::vector<std::pair<std::string, std::shared_ptr<torch::nn::Module>>> scopes_;
};

}  // namespace detail

template <auto Make>
tk_component torch_model(const char* name) {
  return model<detail::TorchModel<Make>>(name);
}

}  // namespace tk
