#pragma once

#include <random>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/randn.h>
#include <gmock/gmock.h>
#include <hwy/targets.h>

#include "host/base/threads.hpp"
#include "host/kernels/layout.hpp"
#include "host/kernels/work.hpp"

namespace toolkit::test {

template <class Value>
Value present(std::optional<Value> value) {
  if (!value) throw std::logic_error("the kernels do not serve this case");
  return std::move(*value);
}

/// Runs for each instruction set that the kernels are built for, with seeded random cases.
class KernelTest : public ::testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override {
    if ((hwy::SupportedTargets() & GetParam()) == 0)
      GTEST_SKIP() << "this processor lacks " << hwy::TargetName(GetParam());
    use_targets(GetParam());
  }
  void TearDown() override {
    use_targets(0);
    set_compute_threads(threads_);
  }

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }
  int64_t one_of(const std::vector<int64_t>& values) {
    return values[between(0, std::ssize(values) - 1)];
  }
  at::Tensor random(at::IntArrayRef sizes) { return at::randn(sizes, generator_); }

  /// Channels first, channels last, or a slice of a wider tensor's channels.
  at::Tensor random_batch(std::vector<int64_t> sizes) {
    const int64_t layout = between(0, 2);
    if (layout == 0) return random(sizes);
    const int64_t channels = sizes[1];
    sizes[1] += layout == 2 ? 5 : 0;
    return kernels::with_channels_last(random(sizes)).narrow(1, sizes[1] - channels, channels);
  }

  static at::Tensor leaf(const at::Tensor& tensor, at::ScalarType type = at::kFloat) {
    return tensor.defined() ? tensor.to(type).detach().requires_grad_() : tensor;
  }

  /// The largest difference must be within `tolerance` of the root mean square.
  static void expect_close(const at::Tensor& ours, const at::Tensor& exact, const char* what,
                           double tolerance) {
    ASSERT_EQ(ours.sizes(), exact.sizes()) << what;
    const double scale = std::max(exact.square().mean().sqrt().item<double>(), 0.1);
    EXPECT_LE((ours - exact).abs().max().item<double>(), tolerance * scale) << what;
  }

 private:
  static void use_targets(int64_t targets) {
    hwy::SetSupportedTargetsForTest(targets);
    hwy::GetChosenTarget().Update(hwy::SupportedTargets());
  }

  std::mt19937_64 engine_{7};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  at::Generator generator_ = at::detail::createCPUGenerator(7);
  int64_t threads_ = kernels::thread_count();
};

inline auto instruction_sets() { return ::testing::Values(HWY_AVX2, HWY_AVX3); }

inline std::string instruction_set_name(const ::testing::TestParamInfo<int64_t>& info) {
  return hwy::TargetName(info.param);
}

}  // namespace toolkit::test
