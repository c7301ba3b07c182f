#include "host/infer/source_loader.hpp"

#include "host/ops/device.hpp"

namespace toolkit {
namespace {

/// How much may be loaded ahead of the batch in hand.
constexpr int64_t kPrefetchBytes = int64_t{192} << 20;
/// How large the samples in all lanes may be, which bounds their activations.
constexpr int64_t kLaneBytes = int64_t{64} << 20;

}  // namespace

SourceLoader::SourceLoader(const Network& network, const Inference& inference,
                           SourceLoading options)
    : network_(network),
      inference_(inference),
      options_(std::move(options)),
      prefetcher_([this](int64_t index) { return load_ahead(index); },
                  {.end = inference.count, .workers = options_.workers, .capacity = 0}) {}

LoadedSource SourceLoader::next() {
  LoadedSource item = prefetcher_.next();
  account(-item.bytes(), item.bytes());
  return item;
}

LoadedSource SourceLoader::load(int64_t index) const try {
  std::optional<Record> source = inference_.load(index);
  if (!source) return {{}, {}, true, index};
  auto samples = network_.prepare(*source, StepContext() / index, inference_.on_batch != nullptr);
  return {std::move(*source), std::move(samples), false, index};
} catch (const InputError& error) {
  if (!inference_.on_bad_input) throw;
  inference_.on_bad_input(index, error.what());
  return {{}, {}, true, index};
}

LoadedSource SourceLoader::load_ahead(int64_t index) try {
  LoadedSource item = load(index);
  account(item.bytes(), item.bytes());
  const int64_t lanes = options_.lanes.count;
  if (lanes > 1 && !item.skipped && lanes * item.bytes() <= kPrefetchBytes &&
      lanes * (item.bytes() - item.source.bytes()) <= kLaneBytes) {
    predict_in_lane(item);
  }
  return item;
} catch (...) {
  if (!is_out_of_memory(current_error())) throw;
  return {{}, {}, true, index, true};
}

void SourceLoader::predict_in_lane(LoadedSource& item) {
  const int64_t loaded = item.bytes();
  std::exception_ptr failure;
  std::unique_lock lock(mutex_);
  lane_left_.wait(lock, [&] { return busy_lanes_ < options_.lanes.count; });
  ++busy_lanes_;
  lock.unlock();
  set_own_compute_threads(options_.lanes.threads);
  try {
    options_.predict(item);
  } catch (...) {
    // Without memory here, it is tried again by whoever takes it.
    if (!is_out_of_memory(current_error())) failure = std::current_exception();
  }
  compute_on_this_thread_only();
  lock.lock();
  --busy_lanes_;
  lock.unlock();
  lane_left_.notify_one();
  if (failure) std::rethrow_exception(failure);
  account(item.bytes() - loaded, std::max(loaded, item.bytes()));
}

void SourceLoader::account(int64_t change, int64_t latest) {
  const std::lock_guard lock(mutex_);
  waiting_bytes_ += change;
  prefetcher_.set_capacity(waiting_bytes_ >= kPrefetchBytes
                               ? 0
                               : std::min(options_.most_ahead, kPrefetchBytes / (latest + 1)));
}

}  // namespace toolkit
