# Defines toolkit::libtorch from LIBTORCH_ROOT: an official zip, a wheel's torch folder or a conda
# prefix. find_package(Torch) is avoided because it picks up a system Caffe2 and protobuf.

set(LIBTORCH_ROOT "$ENV{LIBTORCH_ROOT}" CACHE PATH "The folder with LibTorch's include/ and lib/")
if(NOT EXISTS "${LIBTORCH_ROOT}/lib/libtorch_cpu.so")
  message(FATAL_ERROR "No LibTorch in LIBTORCH_ROOT='${LIBTORCH_ROOT}'. ./run build installs one.")
endif()

file(STRINGS "${LIBTORCH_ROOT}/include/torch/headeronly/version.h" version_lines
  REGEX "#define TORCH_VERSION_(MAJOR|MINOR|PATCH) ")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts "." toolkit_LIBTORCH_VERSION)
if(toolkit_LIBTORCH_VERSION VERSION_LESS 2.11)
  message(FATAL_ERROR "${LIBTORCH_ROOT} holds LibTorch ${toolkit_LIBTORCH_VERSION}; 2.11 or newer is needed.")
endif()

# LibTorch's include/ also holds other libraries, such as a newer fmt, that would shadow the
# system's, so only its own folders are exposed. The links' folder is named after their target, so
# that a change of LibTorch rebuilds what depends on it.
string(SHA1 root_hash "${LIBTORCH_ROOT}")
string(SUBSTRING "${root_hash}" 0 8 root_hash)
set(private_include "${PROJECT_BINARY_DIR}/libtorch-${root_hash}")
file(MAKE_DIRECTORY "${private_include}")
foreach(folder ATen c10 caffe2 oneapi torch)
  file(CREATE_LINK "${LIBTORCH_ROOT}/include/${folder}" "${private_include}/${folder}" SYMBOLIC)
endforeach()

add_library(toolkit::libtorch INTERFACE IMPORTED)
target_include_directories(toolkit::libtorch INTERFACE "${private_include}")
target_link_libraries(toolkit::libtorch INTERFACE
  "${LIBTORCH_ROOT}/lib/libtorch_cpu.so" "${LIBTORCH_ROOT}/lib/libc10.so")

# c10d's header for Gloo includes Gloo's, which LibTorch does not ship. Only names are taken from
# them, so the system's serve.
find_path(GLOO_INCLUDE_DIR gloo/context.h REQUIRED)
target_include_directories(toolkit::libtorch INTERFACE "${GLOO_INCLUDE_DIR}")
target_compile_definitions(toolkit::libtorch INTERFACE USE_C10D_GLOO USE_DISTRIBUTED)

# No symbol of the CUDA libraries may be needed, but loading them registers the device. Only graphs
# and NCCL's process group are compiled against CUDA's headers.
add_library(toolkit::cuda INTERFACE IMPORTED)
if(EXISTS "${LIBTORCH_ROOT}/lib/libtorch_cuda.so")
  target_link_libraries(toolkit::libtorch INTERFACE
    "-Wl,--push-state,--no-as-needed" "${LIBTORCH_ROOT}/lib/libtorch_cuda.so"
    "${LIBTORCH_ROOT}/lib/libc10_cuda.so" "-Wl,--pop-state")
  file(GLOB wheel_includes "${LIBTORCH_ROOT}/../nvidia/*/include")
  find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${wheel_includes} "${LIBTORCH_ROOT}/include" NO_CACHE)
  # The wheels that torch depends on lack crt/.
  find_path(CUDA_INCLUDE_DIR crt/host_defines.h HINTS ${wheel_includes} ENV CUDA_HOME /usr/local/cuda
    PATH_SUFFIXES include NO_CACHE)
  if(CUDA_INCLUDE_DIR)
    target_include_directories(toolkit::cuda INTERFACE "${CUDA_INCLUDE_DIR}")
    target_compile_definitions(toolkit::cuda INTERFACE TOOLKIT_CUDA_HEADERS)
  else()
    message(WARNING "Without CUDA's headers this build has no CUDA graphs and no NCCL. Set CUDA_HOME, "
      "or beside the torch wheel: pip install 'cuda-toolkit[cccl,crt]'")
  endif()
  if(CUDA_INCLUDE_DIR AND NCCL_INCLUDE_DIR)
    target_include_directories(toolkit::cuda INTERFACE "${NCCL_INCLUDE_DIR}")
    target_compile_definitions(toolkit::cuda INTERFACE USE_C10D_NCCL)
  endif()
endif()

# conda's LibTorch needs the newer C++ runtime that lies beside it.
if(EXISTS "${LIBTORCH_ROOT}/lib/libstdc++.so.6")
  target_link_libraries(toolkit::libtorch INTERFACE "${LIBTORCH_ROOT}/lib/libstdc++.so.6")
endif()
