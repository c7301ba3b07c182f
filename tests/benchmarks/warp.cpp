// Prints the seconds that each of some warps of a 128^3 image and its labels takes, on one thread.
// Usage: warp_benchmark COUNT
#include <ATen/ops/rand.h>

#include "host/base/stopwatch.hpp"
#include "host/base/threads.hpp"
#include "host/manifest/registry.hpp"
#include "host/plugin/kinds.hpp"

int main(int argc, char** argv) {
  using namespace toolkit;
  set_compute_threads(1);
  const Registry registry(plugin_search_path({}));
  const std::atomic<bool> stop = false;
  Silence silence;
  Session session(registry, silence, stop);
  const Transform warp(session, {{"use", "patches"}, {"size", {128}}, {"warp", 1}}, {{"axes", 3}});
  const at::Tensor image = at::rand({1, 128, 128, 128});
  const Record sample{
      {{"image", image, TK_ROLE_IMAGE}, {"mask", image.mul(10).to(at::kByte), TK_ROLE_MASK}}, {}};
  for (int64_t i = 0; i < parse_int(argc > 1 ? argv[1] : "").value_or(1); ++i) {
    const Stopwatch watch;
    warp.apply(sample, StepContext{.training = true} / i);
    fmt::print("{}\n", watch.seconds());
  }
}
