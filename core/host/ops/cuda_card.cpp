#include "host/ops/cuda_card.hpp"

#include <array>
#include <regex>

#include <c10/util/ScopeExit.h>
#include <dlfcn.h>
#include <fmt/ranges.h>

#include "host/base/error.hpp"

namespace toolkit {
namespace {

// The driver's numbers for the two parts of the compute capability.
constexpr int kMajorAttribute = 75;
constexpr int kMinorAttribute = 76;

/// Whether the driver has the function, and it succeeds.
template <class... Arguments>
bool call_driver(void* driver, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name));
  return function != nullptr && function(arguments...) == 0;
}

}  // namespace

std::optional<CudaCard> cuda_card(int64_t index) {
  void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (driver == nullptr) return std::nullopt;
  const auto close = c10::make_scope_exit([driver] { dlclose(driver); });
  std::array<char, 256> name{};
  std::array<uint8_t, 16> uuid{};
  int device = 0;
  int major = 0;
  int minor = 0;
  if (!call_driver(driver, "cuDeviceGet", &device, static_cast<int>(index)) ||
      !call_driver(driver, "cuDeviceGetName", name.data(), int{name.size() - 1}, device) ||
      !call_driver(driver, "cuDeviceGetUuid_v2", uuid.data(), device) ||
      !call_driver(driver, "cuDeviceGetAttribute", &major, kMajorAttribute, device) ||
      !call_driver(driver, "cuDeviceGetAttribute", &minor, kMinorAttribute, device)) {
    return std::nullopt;
  }
  std::string text = fmt::format("{:02x}", fmt::join(uuid, ""));
  for (const size_t dash : {20, 16, 12, 8}) text.insert(dash, "-");
  return CudaCard{name.data(), "GPU-" + text, 10 * major + minor};
}

std::string lack_of_kernels(const CudaCard& card, const std::string& configuration) {
  static const std::regex target(R"(code=(sm|compute)_(\d+))");
  std::vector<std::string> built;
  for (std::sregex_iterator match(configuration.begin(), configuration.end(), target), end;
       match != end; ++match) {
    const int capability = std::stoi((*match)[2]);
    // Machine code serves its own generation, and PTX all later ones too.
    if (capability <= card.capability &&
        ((*match)[1] == "compute" || capability / 10 == card.capability / 10)) {
      return "";
    }
    if ((*match)[1] == "sm")
      built.push_back(fmt::format("{}.{}", capability / 10, capability % 10));
  }
  if (built.empty()) return "";
  return fmt::format(
      "the {} has compute capability {}.{}, and this LibTorch has kernels for {}; install a torch "
      "wheel that has them, and build with LIBTORCH_ROOT set to it",
      card.name, card.capability / 10, card.capability % 10, fmt::join(built, ", "));
}

void require_own_cards(const std::vector<CudaCard>& by_rank) {
  for (auto card = by_rank.begin(); card != by_rank.end(); ++card) {
    const auto first = std::ranges::find(by_rank, card->uuid, &CudaCard::uuid);
    if (first == card || card->uuid.empty()) continue;
    throw InputError(
        "ranks {} and {} both have the {} ({}), and NCCL needs a GPU for each; start fewer "
        "processes, check --device-list and CUDA_VISIBLE_DEVICES, or pass --dist-backend gloo",
        first - by_rank.begin(), card - by_rank.begin(), card->name, card->uuid);
  }
}

}  // namespace toolkit
