// What NVIDIA's driver says of a GPU, without starting CUDA on it.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace toolkit {

struct CudaCard {
  std::string name;
  std::string uuid;
  int capability = 0;  ///< 86 for 8.6.
};

/// Nothing if there is no such card, or if LibTorch has not loaded the driver.
std::optional<CudaCard> cuda_card(int64_t index);

/// Why a LibTorch has no kernels for the card; or "". `configuration` has its flags for nvcc.
std::string lack_of_kernels(const CudaCard& card, const std::string& configuration);

/// Throws if two ranks have the same card, which NCCL cannot serve.
void require_own_cards(const std::vector<CudaCard>& by_rank);

}  // namespace toolkit
