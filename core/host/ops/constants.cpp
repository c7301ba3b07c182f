#include "host/ops/constants.hpp"

#include <fmt/ranges.h>
#include <xxhash.h>

namespace toolkit {
namespace {

constexpr size_t kConstantBytes = size_t{64} << 20;

/// Small ones count as larger, which bounds their number.
size_t cost_of_keeping(const at::Tensor& constant) {
  return std::max(constant.nbytes(), kConstantBytes / 1024);
}

}  // namespace

std::string content_key(const at::Tensor& tensor) {
  const at::Tensor plain = tensor.contiguous();
  const XXH128_hash_t hash = XXH3_128bits(plain.const_data_ptr(), plain.nbytes());
  return fmt::format("{} {} {:x} {:x}", static_cast<int>(plain.scalar_type()),
                     fmt::join(plain.sizes(), ","), hash.high64, hash.low64);
}

at::Tensor DeviceConstants::get(const at::Tensor& constant, at::Device device) {
  const auto upload = [&] {
    return constant.contiguous().to(constant.options().device(device), /*non_blocking=*/true);
  };
  if (cost_of_keeping(constant) > kConstantBytes / 2) return upload();
  const std::string key = device.str() + " " + content_key(constant);
  const std::lock_guard lock(mutex_);
  if (const auto found = by_key_.find(key); found != by_key_.end()) {
    entries_.splice(entries_.begin(), entries_, found->second);
    return entries_.front().second;
  }
  entries_.emplace_front(key, upload());
  by_key_[key] = entries_.begin();
  for (bytes_ += cost_of_keeping(constant); bytes_ > kConstantBytes; entries_.pop_back()) {
    bytes_ -= cost_of_keeping(entries_.back().second);
    by_key_.erase(entries_.back().first);
  }
  return entries_.front().second;
}

}  // namespace toolkit
