#include "host/kernels/onednn.hpp"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <dlfcn.h>

#include "host/base/error.hpp"

namespace toolkit::kernels::onednn {
namespace {

void* library() {
  static void* const handle = ::dlopen("libdnnl.so.3", RTLD_LAZY | RTLD_LOCAL);
  return handle;
}

dnnl_data_type_t type_of(at::ScalarType type) {
  switch (type) {
    case at::kBFloat16:
      return dnnl_bf16;
    case at::kByte:
      return dnnl_u8;
    case at::kChar:
      return dnnl_s8;
    case at::kInt:
      return dnnl_s32;
    default:
      return dnnl_f32;
  }
}

at::Tensor bytes_for(const_dnnl_memory_desc_t layout) {
  return at::empty({static_cast<int64_t>(TK_DNNL(memory_desc_get_size)(layout))}, at::kByte);
}

/// oneDNN asks OpenMP how many threads it has. LibTorch tells OpenMP once it is asked itself.
void use_libtorchs_threads() { at::get_num_threads(); }

Choice required(Choice choice) {
  if (!choice) check(dnnl_unimplemented);
  return choice;
}

}  // namespace

bool is_installed() { return library() != nullptr; }

void* symbol(const char* name) {
  void* const address = is_installed() ? ::dlsym(library(), name) : nullptr;
  if (address == nullptr) throw Failure("oneDNN 3 (libdnnl.so.3) is missing, or lacks {}", name);
  return address;
}

void check(dnnl_status_t status) {
  if (status == dnnl_out_of_memory) throw std::bad_alloc();
  if (status != dnnl_success)
    throw Failure("oneDNN failed with status {}; use --precision fp32", static_cast<int>(status));
}

dnnl_engine_t engine() {
  use_libtorchs_threads();
  // Never destroyed, since a predictor may outlive main.
  static auto* const cpu =
      make(TK_DNNL(engine_create), TK_DNNL(engine_destroy), dnnl_cpu, 0).release();
  return cpu;
}

Layout strided(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType type) {
  return make(TK_DNNL(memory_desc_create_with_strides), TK_DNNL(memory_desc_destroy),
              static_cast<int>(sizes.size()), sizes.data(), type_of(type), strides.data());
}

Layout channels_last(at::IntArrayRef sizes, at::ScalarType type) {
  return make(TK_DNNL(memory_desc_create_with_tag), TK_DNNL(memory_desc_destroy),
              static_cast<int>(sizes.size()), sizes.data(), type_of(type),
              sizes.size() == 4 ? dnnl_nhwc : dnnl_ndhwc);
}

Layout any_layout(at::IntArrayRef sizes, at::ScalarType type) {
  return make(TK_DNNL(memory_desc_create_with_tag), TK_DNNL(memory_desc_destroy),
              static_cast<int>(sizes.size()), sizes.data(), type_of(type), dnnl_format_tag_any);
}

Attributes new_attributes() {
  Attributes attributes = make(TK_DNNL(primitive_attr_create), TK_DNNL(primitive_attr_destroy));
  check(TK_DNNL(primitive_attr_set_scratchpad_mode)(attributes.get(), dnnl_scratchpad_mode_user));
  return attributes;
}

bool is_compiled(const Choice& choice) {
  const char* name = nullptr;
  check(TK_DNNL(primitive_desc_query)(choice.get(), dnnl_query_impl_info_str, 0,
                                      static_cast<void*>(&name)));
  return std::string_view(name).find("ref") == std::string_view::npos;
}

Primitive::Primitive(Choice choice)
    : choice_(required(std::move(choice))),
      primitive_(make(TK_DNNL(primitive_create), TK_DNNL(primitive_destroy), choice_.get())) {}

const_dnnl_memory_desc_t Primitive::layout(int argument) const {
  return TK_DNNL(primitive_desc_query_md)(choice_.get(), dnnl_query_exec_arg_md, argument);
}

void Primitive::run(const Arguments& arguments) const {
  std::vector<Owned<dnnl_memory>> memories;
  std::vector<dnnl_exec_arg_t> passed;
  const auto pass = [&](int argument, const_dnnl_memory_desc_t described, const at::Tensor& data) {
    // A tensor of another size would be read or written past its end.
    TORCH_CHECK(TK_DNNL(memory_desc_get_size)(described) == data.nbytes(),
                "a tensor does not fit the kernel that was compiled for it");
    memories.push_back(make(TK_DNNL(memory_create), TK_DNNL(memory_destroy), described, engine(),
                            data.data_ptr()));
    passed.push_back({argument, memories.back().get()});
  };
  for (const auto& [argument, tensor] : arguments) {
    if ((argument & (DNNL_ARG_ATTR_SCALES | DNNL_ARG_ATTR_ZERO_POINTS)) == 0) {
      pass(argument, layout(argument), tensor);
    } else {
      pass(argument, strided({tensor.numel()}, {1}, tensor.scalar_type()).get(), tensor);
    }
  }
  const at::Tensor scratch = bytes_for(layout(DNNL_ARG_SCRATCHPAD));
  if (scratch.numel() > 0) pass(DNNL_ARG_SCRATCHPAD, layout(DNNL_ARG_SCRATCHPAD), scratch);
  const auto stream =
      make(TK_DNNL(stream_create), TK_DNNL(stream_destroy), engine(), dnnl_stream_default_flags);
  check(TK_DNNL(primitive_execute)(primitive_.get(), stream.get(), static_cast<int>(passed.size()),
                                   passed.data()));
  check(TK_DNNL(stream_wait)(stream.get()));
}

at::Tensor reordered(const at::Tensor& tensor, const_dnnl_memory_desc_t layout) {
  at::Tensor bytes = bytes_for(layout);
  Primitive(make(TK_DNNL(reorder_primitive_desc_create), TK_DNNL(primitive_desc_destroy),
                 strided(tensor.sizes(), tensor.strides(), tensor.scalar_type()).get(), engine(),
                 layout, engine(), new_attributes().get()))
      .run({{DNNL_ARG_FROM, tensor}, {DNNL_ARG_TO, bytes}});
  return bytes;
}

}  // namespace toolkit::kernels::onednn
