#include "host/graph/weights_aside.hpp"

namespace toolkit {
namespace {

constexpr size_t kLeastBytesAside = size_t{64} << 10;

}  // namespace

void WeightsAside::move(const at::Tensor& weight) {
  const c10::Storage& storage = weight.storage();
  if (storage.nbytes() < kLeastBytesAside || movable_.erase(storage.unsafeGetStorageImpl()) == 0)
    return;
  if (!file_) file_.emplace();
  at::Tensor copy = file_->copy_of({static_cast<const char*>(storage.data()), storage.nbytes()});
  if (!copy.defined()) return;
  const auto release = [](void* owner) { delete static_cast<at::Tensor*>(owner); };
  storage.set_data_ptr_noswap({copy.data_ptr(), new at::Tensor(copy), release, at::kCPU});
  moved_[storage.data()] = std::move(copy);
}

void WeightsAside::page_out(const at::Tensor& weight) const {
  const auto found = moved_.find(weight.storage().data());
  if (found != moved_.end()) ScratchFile::page_out(found->second);
}

}  // namespace toolkit
