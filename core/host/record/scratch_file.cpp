#include "host/record/scratch_file.hpp"

#include <ATen/ops/from_blob.h>
#include <c10/util/accumulate.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "host/base/files.hpp"
#include "host/base/rounding.hpp"

namespace toolkit {
namespace {

/// What is left free for checkpoints and results, which may go to the same disk.
constexpr int64_t kSpareDiskBytes = int64_t{4} << 30;

int64_t page_bytes() { return ::sysconf(_SC_PAGESIZE); }

bool may_grow(int descriptor, int64_t size, int64_t more) {
  struct statvfs disk{};
  rlimit limit{};
  return ::fstatvfs(descriptor, &disk) == 0 && ::getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
         std::cmp_greater_equal(disk.f_bavail * disk.f_frsize, more + kSpareDiskBytes) &&
         std::cmp_greater_equal(limit.rlim_cur, size + more);
}

}  // namespace

ScratchFile::ScratchFile() {
  const fs::path folder = user_cache_folder();
  std::error_code failed;
  fs::create_directories(folder, failed);
  if (failed) return;
  std::string name = folder / "scratch-XXXXXX";
  descriptor_ = ::mkostemp(name.data(), O_CLOEXEC);
  if (descriptor_ >= 0) ::unlink(name.c_str());
}

ScratchFile::~ScratchFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

at::Tensor ScratchFile::zeros(at::IntArrayRef sizes, at::ScalarType type) {
  return add(sizes, type, {});
}

at::Tensor ScratchFile::copy_of(std::string_view bytes) {
  return add({std::ssize(bytes)}, at::kByte, bytes);
}

at::Tensor ScratchFile::add(at::IntArrayRef sizes, at::ScalarType type, std::string_view first) {
  const int64_t bytes = round_up(
      c10::multiply_integers(sizes) * static_cast<int64_t>(c10::elementSize(type)), page_bytes());
  const std::lock_guard lock(mutex_);
  // Allocated now, since a full disk would otherwise end the process at a later write.
  if (!may_grow(descriptor_, size_, bytes) || ::posix_fallocate(descriptor_, size_, bytes) != 0)
    return {};
  if (::pwrite(descriptor_, first.data(), first.size(), size_) != std::ssize(first)) return {};
  void* const data = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, size_);
  if (data == MAP_FAILED) return {};
  size_ += bytes;
  return at::from_blob(data, sizes, [bytes](void* start) { ::munmap(start, bytes); }, type);
}

void ScratchFile::page_out(const at::Tensor& view) {
  int64_t elements = 1;
  for (int64_t axis = 0; axis < view.dim(); ++axis)
    elements += (view.size(axis) - 1) * view.stride(axis);
  const int64_t before = view.storage_offset() * view.element_size() % page_bytes();
  ::madvise(static_cast<char*>(view.data_ptr()) - before, before + elements * view.element_size(),
            MADV_DONTNEED);
}

}  // namespace toolkit
