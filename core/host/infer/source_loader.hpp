#pragma once

#include <mutex>

#include "host/data/prefetcher.hpp"
#include "host/infer/inference.hpp"
#include "host/infer/windows.hpp"

namespace toolkit {

struct LoadedSource {
  Record source;
  std::vector<Record> samples;
  bool skipped = false;
  int64_t index = 0;
  bool lacked_memory = false;  ///< To be loaded, perhaps because of what others took just then.

  int64_t bytes() const {
    int64_t total = source.bytes();
    for (const Record& sample : samples) total += sample.bytes();
    return total;
  }
  bool needs_windows(const WindowPolicy& policy) const {
    return !samples.empty() && !policy.window_for(samples.front()).empty();
  }
  /// Of the first sample's image; empty without one.
  Sizes shape() const {
    const Field* image = samples.empty() ? nullptr : samples.front().image();
    return image == nullptr ? Sizes() : image->tensor.sizes().vec();
  }
};

/// Loads sources ahead of their use, within a bound on their bytes and what each worker has in
/// hand.
class SourceLoader {
 public:
  SourceLoader(const Network& network, const Inference& inference, int64_t workers,
               int64_t most_ahead);

  LoadedSource next();
  LoadedSource load(int64_t index) const;

 private:
  LoadedSource load_ahead(int64_t index);
  /// The next sources are taken to be as large as the `latest`.
  void account(int64_t change, int64_t latest);

  const Network& network_;
  const Inference& inference_;
  int64_t most_ahead_;
  std::mutex mutex_;
  int64_t waiting_bytes_ = 0;
  Prefetcher<LoadedSource> prefetcher_;  // Last, so that its workers end first.
};

}  // namespace toolkit
