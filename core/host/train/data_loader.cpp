#include "host/train/data_loader.hpp"

#include <ATen/DeviceAccelerator.h>
#include <ATen/record_function.h>

#include "host/ops/deferred.hpp"
#include "host/ops/device.hpp"
#include "host/train/image_bytes.hpp"

namespace toolkit {

DataLoader::DataLoader(Session& session, const Recipe& recipe, const Dataset& dataset,
                       const Subset& subset, const Network& network, int64_t replica,
                       int64_t replicas)
    : session_(session),
      recipe_(recipe),
      dataset_(dataset),
      subset_(subset),
      network_(network),
      transforms_(session, recipe, network.model().description()),
      cache_(recipe.get<int64_t>("data.cache") << 20, recipe.get<bool>("data.disk_cache")),
      key_(recipe.get<int64_t>("seed")),
      skip_bad_(recipe.get<bool>("data.skip_bad")),
      defers_(recipe.get<int64_t>("data.cache") == 0),
      feeds_gpu_(!network.model().state().device().is_cpu()),
      sends_bytes_(feeds_gpu_ && recipe.get<int64_t>("parallel.pipeline") == 1),
      replica_(replica),
      replicas_(replicas),
      epoch_samples_(recipe.get<int64_t>("train.epoch_samples")),
      draws_(recipe.get<bool>("train.one_source") ? recipe.get<int64_t>("train.batch_size") : 1),
      batch_size_(recipe.get<int64_t>("train.batch_size") / draws_),
      per_step_(batch_size_ * recipe.get<int64_t>("train.accumulate")) {
  const int64_t sources =
      epoch_samples_ > 0 ? std::max<int64_t>(epoch_samples_ / draws_, 1) : subset.size();
  per_epoch_ = (sources + replicas - 1) / replicas;
  per_step_ = std::min(per_step_, per_epoch_);
  if (recipe.get<bool>("train.drop_last"))
    per_epoch_ = std::max<int64_t>(sources / positions_per_step(), 1) * per_step_;
}

void DataLoader::start(int64_t step, int64_t offset) {
  steps_.reset();
  step_ = step + offset;
  epoch_ = step / steps_per_epoch();
  position_ = step % steps_per_epoch() * per_step_;
  const int64_t workers = worker_count(recipe_);
  loader_.emplace([this, offset](int64_t index) { return prepare(index, offset); },
                  PrefetchOptions{.begin = step / steps_per_epoch() * per_epoch_ + position_,
                                  .end = recipe_.get<int64_t>("train.epochs") * per_epoch_,
                                  .workers = workers,
                                  .capacity = 2 * std::max(per_step_, workers)});
  // On the CPU, that thread would only take a core from the step.
  if (!feeds_gpu_) return;
  steps_.emplace(
      [this](int64_t /*step*/) {
        // Or else pinning would start CUDA on the first GPU.
        at::accelerator::setDeviceIndex(network_.model().state().device().index());
        return collate_step();
      },
      PrefetchOptions{.begin = step,
                      .end = recipe_.get<int64_t>("train.epochs") * steps_per_epoch(),
                      .workers = 1,
                      .capacity = 2});
}

void DataLoader::stop() {
  steps_.reset();
  loader_.reset();
  cache_.clear();
}

std::vector<Batch> DataLoader::next() {
  RECORD_USER_SCOPE("data");
  return steps_ ? steps_->next() : collate_step();
}

std::vector<Batch> DataLoader::collate_step() {
  if (!loader_) throw Failure("the loader was not started");
  const int64_t end = std::min(position_ + per_step_, per_epoch_);
  std::vector<Batch> batches;
  while (position_ < end) {
    std::vector<Record> samples;
    for (int64_t i = 0; i < batch_size_ && position_ < end; ++i, ++position_) {
      std::ranges::move(loader_->next(), std::back_inserter(samples));
    }
    const auto pieces = recipe_.get<int64_t>("parallel.micro_batches");
    const int64_t count = std::ssize(samples);
    const int64_t piece = pieces == 0 ? count : (count + pieces - 1) / pieces;
    for (int64_t first = 0; first < count; first += piece) {
      batches.push_back(
          batch_of({samples.begin() + first, samples.begin() + std::min(first + piece, count)},
                   std::ssize(batches)));
      batches.back().continues = first > 0;
    }
  }
  ++step_;
  epoch_ += position_ / per_epoch_;
  position_ %= per_epoch_;
  return batches;
}

Batch DataLoader::batch_of(std::vector<Record> samples, int64_t index) const {
  Batch batch = feeds_gpu_ ? collate_for_gpu(std::move(samples)) : collate(samples);
  batch.record = network_.model().prepare(std::move(batch.record),
                                          {.training = true,
                                           .epoch = epoch_,
                                           .step = step_,
                                           .key = key_ / "batch" / step_ / replica_ / index});
  for (Field& field : batch.record.fields) {
    if (feeds_gpu_ && field.tensor.has_storage()) field.tensor = field.tensor.pin_memory();
  }
  return batch;
}

std::vector<Record> DataLoader::load_fixed(int64_t position, const StepContext& step_context) {
  std::vector<Record> fixed = cache_.find(position);
  if (fixed.empty()) {
    fixed = transforms_.apply_fixed(dataset_.get(subset_.split, subset_.indices[position], defers_),
                                    step_context);
    cache_.offer(position, fixed);
  }
  return fixed;
}

std::vector<Record> DataLoader::load(int64_t position, const StepContext& step_context) try {
  const std::vector<Record> fixed = load_fixed(position, step_context);
  const Transforms::Others others = [&](RandomKey key) {
    const int64_t other = key.permuted(0, subset_.size());
    // Damage that showed only within the transform would be blamed on the wrong sample.
    if (skip_bad_ && !load_sample(session_, dataset_, subset_, other, true))
      return std::vector<Record>();
    return load_fixed(other, step_context);
  };
  std::vector<Record> samples;
  for (int64_t draw = 0; draw < draws_; ++draw) {
    const StepContext own = draw == 0 ? step_context : step_context / "draw" / draw;
    std::vector<Record> made = transforms_.apply_rest(fixed, own, others);
    for (Record& sample : made) {
      for (Field& field : sample.fields) field.tensor = materialized(field.tensor);
    }
    std::ranges::move(network_.encode(std::move(made), own), std::back_inserter(samples));
  }
  if (sends_bytes_) std::ranges::for_each(samples, add_image_bytes);
  return samples;
} catch (const Error&) {
  // A deferred image's damage shows within a transform, so this finds out whose fault it is.
  if (!load_sample(session_, dataset_, subset_, position, skip_bad_)) return {};
  throw;
}

std::vector<Record> DataLoader::prepare(int64_t index, int64_t offset) {
  const int64_t epoch = index / per_epoch_;
  const int64_t position = index % per_epoch_ * replicas_ + replica_;
  const StepContext step_context{
      .training = true,
      .epoch = epoch,
      .step = epoch * steps_per_epoch() + position / positions_per_step() + offset,
      .key = key_ / "data" / epoch / position};
  const int64_t size = subset_.size();
  const RandomKey order = key_ / "order" / epoch;
  const int64_t chosen =
      (epoch_samples_ > 0 ? order / (position / size) : order).permuted(position % size, size);
  // A sample that is skipped gives its place to the next, so that batches keep their size.
  for (int64_t skipped = 0; skipped < size; ++skipped) {
    std::vector<Record> samples = load((chosen + skipped) % size, step_context);
    if (!samples.empty()) return samples;
  }
  throw InputError("no sample of the split '{}' can be read; see toolkit-data check",
                   subset_.split);
}

}  // namespace toolkit
