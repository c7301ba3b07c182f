#pragma once

#include <condition_variable>
#include <mutex>

#include "host/data/prefetcher.hpp"
#include "host/infer/inference.hpp"
#include "host/infer/lanes.hpp"
#include "host/infer/windows.hpp"

namespace toolkit {

struct LoadedSource {
  Record source;
  std::vector<Record> samples;
  bool skipped = false;
  int64_t index = 0;
  bool lacked_memory = false;  ///< To be loaded, perhaps because of what others took just then.
  bool is_predicted = false;   ///< In a lane. It then has no samples.
  std::optional<Record> unrefined{};  ///< That prediction, if there was a sample.

  int64_t bytes() const {
    int64_t total = source.bytes() + (unrefined ? unrefined->bytes() : 0);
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

struct SourceLoading {
  int64_t workers = 1;
  int64_t most_ahead = 1;
  Lanes lanes{};
  /// With several lanes, it is called in one for each source that is small enough, and may predict
  /// for it.
  std::function<void(LoadedSource&)> predict{};
};

/// Loads sources ahead of their use, within a bound on their bytes and what each worker has in
/// hand.
class SourceLoader {
 public:
  SourceLoader(const Network& network, const Inference& inference, SourceLoading options);

  LoadedSource next();
  LoadedSource load(int64_t index) const;

 private:
  LoadedSource load_ahead(int64_t index);
  void predict_in_lane(LoadedSource& item);
  /// The next sources are taken to be as large as the `latest`.
  void account(int64_t change, int64_t latest);

  const Network& network_;
  const Inference& inference_;
  SourceLoading options_;
  std::mutex mutex_;
  std::condition_variable lane_left_;
  int64_t busy_lanes_ = 0;
  int64_t waiting_bytes_ = 0;
  Prefetcher<LoadedSource> prefetcher_;  // Last, so that its workers end first.
};

}  // namespace toolkit
