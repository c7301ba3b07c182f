#include "host/infer/source_loader.hpp"

#include "host/ops/device.hpp"

namespace toolkit {
namespace {

/// How much may be loaded ahead of the batch in hand.
constexpr int64_t kPrefetchBytes = int64_t{192} << 20;

}  // namespace

SourceLoader::SourceLoader(const Network& network, const Inference& inference, int64_t workers,
                           int64_t most_ahead)
    : network_(network),
      inference_(inference),
      most_ahead_(most_ahead),
      prefetcher_([this](int64_t index) { return load_ahead(index); },
                  {.end = inference.count, .workers = workers, .capacity = 0}) {}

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
  return item;
} catch (...) {
  if (!is_out_of_memory(current_error())) throw;
  return {{}, {}, true, index, true};
}

void SourceLoader::account(int64_t change, int64_t latest) {
  const std::lock_guard lock(mutex_);
  waiting_bytes_ += change;
  prefetcher_.set_capacity(
      waiting_bytes_ >= kPrefetchBytes ? 0 : std::min(most_ahead_, kPrefetchBytes / (latest + 1)));
}

}  // namespace toolkit
