#include "host/infer/inference.hpp"

#include <ATen/Parallel.h>
#include <ATen/core/grad_mode.h>

#include "host/infer/logit_resampler.hpp"
#include "host/infer/low_precision.hpp"
#include "host/infer/map_back.hpp"
#include "host/infer/passes.hpp"
#include "host/infer/source_loader.hpp"
#include "host/infer/tiles.hpp"
#include "host/infer/windows.hpp"
#include "host/infer/write_behind.hpp"
#include "host/ops/device.hpp"

namespace toolkit {
namespace {

/// A batch is run once its sources, which are kept at full size for their results, take this much.
constexpr int64_t kBatchSourceBytes = int64_t{64} << 20;

Record row_of(Record outputs, int64_t row, int64_t rows) {
  for (Field& field : outputs.fields) {
    if (field.tensor.dim() == 0 || field.tensor.size(0) != rows) {
      throw Failure(
          "the model's output '{}' has the shape {}, but must start with the batch size, {}",
          field.name, c10::str(field.tensor.sizes()), rows);
    }
    field.tensor = field.tensor[row];
  }
  return outputs;
}

/// The way from prepared samples to their source's prediction.
class SamplePredictor {
 public:
  /// Gets each item with its prediction, before the codec and the filters refine that.
  using Take = std::function<void(const LoadedSource& item, std::optional<Record> unrefined)>;

  SamplePredictor(const FrozenGraph& frozen, const Recipe& recipe, const Inference& inference,
                  Take take)
      : tiling_(recipe),
        network_(frozen.network),
        inference_(inference),
        take_(std::move(take)),
        passes_(frozen.predictors, recipe, inference.forward),
        resamples_logits_(recipe.get<bool>("eval.resample_logits")) {}

  /// One source may make any number of samples, so they are passed on `batch_size` at a time.
  void run_batch(const std::vector<LoadedSource>& items, int64_t batch_size) const {
    std::vector<Record> samples;
    for (const LoadedSource& item : items)
      samples.insert(samples.end(), item.samples.begin(), item.samples.end());
    Record outputs;
    int64_t index = 0;
    for (const LoadedSource& item : items) {
      deliver(item, [&](const Record& /*sample*/, const Decode& decode, int64_t /*planes*/) {
        const int64_t row = index % batch_size;
        const auto first = samples.begin() + (index++ - row);
        const int64_t rows = std::min(batch_size, samples.end() - first);
        if (row == 0) outputs = mean_of_passes({first, first + rows});
        return decode(row_of(outputs, row, rows));
      });
    }
  }

  void run_windows(Session& session, const WindowPolicy& policy, const LoadedSource& item) const {
    deliver(item, [&](const Record& sample, const Decode& decode, int64_t planes) {
      const auto forward = [&](const Record& window, int64_t index, int64_t count) {
        session.throw_if_stopped();
        if (!inference_.label.empty())
          session.reporter().progress({"Windows of " + sample.text("name"), index + 1, count});
        return row_of(forward_samples({window}, index % passes_.count()), 0, 1);
      };
      return slide_windows(sample, {.window = policy.window_for(sample),
                                    .overlap = policy.overlap(),
                                    .spreads = policy.spreads(),
                                    .passes = passes_.count(),
                                    .forward = forward,
                                    .decode = decode,
                                    .decoded_planes = planes});
    });
  }

 private:
  using Decode = LogitResampler::Decode;

  /// Hands on an item's prediction. `predict(sample, decode, planes)` gives what `decode` makes of
  /// a sample's outputs, which has that many planes unless that is 0.
  template <class Predict>
  void deliver(const LoadedSource& item, const Predict& predict) const {
    std::vector<Record> parts;
    for (const Record& sample : item.samples) {
      const Decode decode = [&](const Record& outputs) { return network_.decode(sample, outputs); };
      auto resampler =
          resamples_logits_ ? LogitResampler::between(sample, item.source) : std::nullopt;
      const Decode resample = [&](const Record& slab) { return resampler->decode(slab, decode); };
      parts.push_back(
          resampler
              ? resampler->to_source(predict(sample, resample, resampler->planes()))
              : map_back(to_device(predict(sample, decode, 0), at::kCPU), sample, item.source));
    }
    add_tiles(item.source, parts);
    std::optional<Record> prediction;
    if (!parts.empty()) prediction = joined_objects(parts);
    if (prediction && inference_.combine)
      prediction = inference_.combine(item.source, std::move(*prediction));
    take_(item, std::move(prediction));
  }

  /// One at a time, so that memory does not grow with the source.
  void add_tiles(const Record& source, std::vector<Record>& parts) const {
    const std::vector<Tiling::Window> windows = tiling_.windows_of(source);
    if (windows.empty()) return;
    for (Record& whole : parts) Tiling::mark(whole, {0, 0, windows.back()[2], windows.back()[3]});
    Session& session = network_.model().session();
    for (int64_t i = 0; i < std::ssize(windows); ++i) {
      session.throw_if_stopped();
      if (inference_.count == 1 && !inference_.label.empty())
        session.reporter().progress(
            {"Tiles of " + source.text("name"), i + 1, std::ssize(windows)});
      for (const Record& sample :
           network_.prepare(Tiling::cut(source, windows[i]), StepContext() / i, false)) {
        const Record outputs = row_of(mean_of_passes({sample}, /*has_targets=*/false), 0, 1);
        parts.push_back(
            map_back(to_device(network_.decode(sample, outputs), at::kCPU), sample, source));
        Tiling::mark(parts.back(), windows[i]);
      }
    }
  }

  Record mean_of_passes(const std::vector<Record>& samples, bool has_targets = true) const {
    Record outputs = forward_samples(samples, 0, has_targets);
    if (passes_.count() == 1) return outputs;
    for (int64_t pass = 1; pass < passes_.count(); ++pass)
      add_dense(outputs, forward_samples(samples, pass));
    for (const Field& field : outputs.fields) field.tensor.div_(passes_.count());
    return outputs;
  }

  Record forward_samples(const std::vector<Record>& samples, int64_t pass,
                         bool has_targets = true) const {
    Batch batch = collate(samples);
    if (const at::Device device = network_.model().state().device();
        !device.is_cpu() && !inference_.forward) {
      batch.on_device = to_device(batch.record, device);
    }
    const Record& given = batch.on_device ? *batch.on_device : batch.record;
    Record outputs = passes_.run(pass, given);
    if (inference_.on_batch && pass == 0 && has_targets) inference_.on_batch(batch, outputs);
    if (!network_.flip_test()) return outputs;
    Record mirrored = given;
    for (Field& field : mirrored.fields) {
      if (field.role == TK_ROLE_IMAGE) field.tensor = field.tensor.flip(-1);
    }
    for (const Field& field : passes_.run(pass, mirrored).fields)
      outputs.set({field.name + ".mirrored", field.tensor, field.role});
    return outputs;
  }

  Tiling tiling_;
  const Network& network_;
  const Inference& inference_;
  Take take_;
  ForwardPasses passes_;
  bool resamples_logits_;
};

/// Handles an exception in the work on one source: if memory ran out, that is the source's failure.
void blame_source(const Inference& inference, int64_t index, const char* work, const char* cure) {
  if (!is_out_of_memory(current_error())) throw;
  const std::string name = inference.name_of ? inference.name_of(index) : "";
  if (!inference.on_bad_input)
    rethrow_naming(fmt::format("{} {}", work, name.empty() ? "one input" : name), cure);
  inference.on_bad_input(index, fmt::format("{}: out of memory while {} it; {}", name, work, cure));
}

constexpr const char* kCureForOneSource =
    "use a smaller --window (eval.window) if the network takes windows, or a smaller input";

/// No more than a batch has sources, so that the memory is that of a batch.
Lanes lanes_for(const Recipe& recipe, const Network& network, const Inference& inference) {
  const Model& model = network.model();
  if (!inference.overlaps || !model.state().device().is_cpu() || Tiling(recipe).is_on() ||
      model.description().value("axes", 2) != 2) {
    return {};
  }
  return Lanes::sharing(at::get_num_threads(),
                        std::min(inference_batch_size(recipe), inference.count));
}

/// Takes the loaded sources in order, and predicts for those that no lane has.
class InferenceLoop {
 public:
  InferenceLoop(Session& session, const Recipe& recipe, const FrozenGraph& frozen,
                const Inference& inference)
      : session_(session),
        recipe_(recipe),
        frozen_(frozen),
        inference_(inference),
        batch_size_(inference_batch_size(recipe)),
        policy_(recipe, frozen.network.model().description()),
        writes_(inference.overlaps ? std::make_unique<WriteBehind>() : nullptr),
        loader_(frozen.network, inference, loading()) {}

  void run() {
    for (int64_t index = 0; index < inference_.count; ++index) {
      if (inference_.advance_to && !inference_.advance_to(index)) break;
      session_.throw_if_stopped();
      take(loader_.next());
      if (batched_ == batch_size_ || index + 1 == inference_.count) flush();
      if (source_bytes_ >= kBatchSourceBytes) run_pending();
      if (!inference_.label.empty() && batch_.empty())
        session_.reporter().progress({inference_.label, index + 1, inference_.count});
    }
    flush();
    if (writes_) writes_->finish();
  }

 private:
  SourceLoading loading() const {
    const Lanes lanes = lanes_for(recipe_, frozen_.network, inference_);
    const int64_t workers = worker_count(recipe_) + (lanes.count > 1 ? lanes.count : 0);
    return {workers, batch_size_ + workers, lanes,
            [this](LoadedSource& item) { predict_ahead(item); }};
  }

  /// Runs on a worker.
  void predict_ahead(LoadedSource& item) const {
    if (item.needs_windows(policy_)) return;
    session_.throw_if_stopped();
    const at::NoGradGuard no_grad;
    const auto keep = [&](const LoadedSource& /*copy*/, std::optional<Record> unrefined) {
      item.unrefined = std::move(unrefined);
    };
    SamplePredictor(frozen_, recipe_, inference_, keep).run_batch({item}, 1);
    item.samples.clear();
    item.is_predicted = true;
  }

  void take(LoadedSource item) {
    if (item.lacked_memory) {
      run_pending();
      reload(item);
    }
    // Padding to a neighbour's size would make a prediction depend on that neighbour.
    if (!item.samples.empty() && std::exchange(shape_, item.shape()) != item.shape()) flush();
    if (item.is_predicted) {
      flush();
      alone(item, "predicting for", kCureForOneSource,
            [&] { hand_on(item, std::move(item.unrefined)); });
    } else if (item.needs_windows(policy_)) {
      flush();
      alone(item, "sliding windows over", "use a smaller --window (eval.window)",
            [&] { predictor(frozen_).run_windows(session_, policy_, item); });
    } else if (inference_.may_skip_recording && inference_.count == 1 && !item.skipped &&
               !asks_for_low_precision(recipe_) &&
               Tiling(recipe_).windows_of(item.source).empty() &&
               std::ssize(item.samples) <= batch_size_) {
      run_within_memory(FrozenGraph(frozen_.network, {.replays = false}), {item});
    } else if (!item.skipped) {
      ++batched_;
      source_bytes_ += item.source.bytes();
      batch_.push_back(std::move(item));
    }
  }

  /// For an item that found no memory while others were in hand.
  void reload(LoadedSource& item) {
    if (writes_) writes_->finish();
    alone(item, "reading", "use a smaller input, or fewer --workers",
          [&] { item = loader_.load(item.index); });
  }

  void run_pending() {
    source_bytes_ = 0;
    if (!batch_.empty()) run_within_memory(frozen_, std::exchange(batch_, {}));
  }

  void flush() {
    batched_ = 0;
    run_pending();
  }

  /// Where sources may fail alone, those of a batch that is too large for memory are run one by
  /// one.
  void run_within_memory(const FrozenGraph& frozen, const std::vector<LoadedSource>& items) {
    const size_t first = handed_on_;
    try {
      predictor(frozen).run_batch(items, batch_size_);
    } catch (...) {
      if (!is_out_of_memory(current_error())) throw;
      if (items.size() == 1 && items[0].samples.size() <= 1) {
        blame_source(inference_, items[0].index, "predicting for", kCureForOneSource);
        return;
      }
      if (!inference_.on_bad_input) {
        rethrow_naming(fmt::format("predicting in batches of {}", batch_size_),
                       "lower --batch-size, or in training eval.batch_size");
      }
    }
    for (size_t i = handed_on_ - first; i < items.size(); ++i) {
      alone(items[i], "predicting for", kCureForOneSource,
            [&] { predictor(frozen).run_batch({items[i]}, 1); });
    }
  }

  /// Runs work on one item, which is that item's failure if memory runs out.
  void alone(const LoadedSource& item, const char* work, const char* cure,
             const std::function<void()>& run) const try {
    run();
  } catch (...) {
    blame_source(inference_, item.index, work, cure);
  }

  SamplePredictor predictor(const FrozenGraph& frozen) {
    return {frozen, recipe_, inference_, std::bind_front(&InferenceLoop::hand_on, this)};
  }

  void hand_on(const LoadedSource& item, std::optional<Record> unrefined) {
    const Record prediction = frozen_.network.refine(item.source, std::move(unrefined));
    ++handed_on_;
    if (!writes_) {
      write(item.index, item.source, prediction);
      return;
    }
    writes_->add(item.source.bytes() + prediction.bytes(),
                 [this, index = item.index, source = item.source, prediction] {
                   session_.throw_if_stopped();
                   write(index, source, prediction);
                 });
  }

  void write(int64_t index, const Record& source, const Record& prediction) const try {
    inference_.on_prediction(source, prediction);
  } catch (...) {
    blame_source(inference_, index, "saving or scoring the prediction for", "use a smaller input");
  }

  Session& session_;
  const Recipe& recipe_;
  const FrozenGraph& frozen_;
  const Inference& inference_;
  const int64_t batch_size_;
  const WindowPolicy policy_;

  std::vector<LoadedSource> batch_;
  /// Counts on where large sources cut a batch short, so that replicas' shares begin with a batch.
  int64_t batched_ = 0;
  int64_t source_bytes_ = 0;
  Sizes shape_;
  size_t handed_on_ = 0;

  std::unique_ptr<WriteBehind> writes_;  ///< May be null.
  SourceLoader loader_;                  // Last, so that its workers end first.
};

}  // namespace

int64_t inference_batch_size(const Recipe& recipe) {
  const auto size = recipe.get<int64_t>("eval.batch_size");
  return size > 0 ? size : recipe.get<int64_t>("train.batch_size");
}

Record predict_one(Session& session, const Recipe& recipe, const FrozenGraph& frozen,
                   const Record& source, const Combine& combine) {
  const at::NoGradGuard no_grad;
  const LoadedSource item{source,
                          frozen.network.prepare(source, StepContext() / int64_t{0}, false)};
  Record result;
  const Inference inference{.label = "", .load = {}, .on_prediction = {}, .combine = combine};
  const SamplePredictor predictor(frozen, recipe, inference,
                                  [&](const LoadedSource& /*item*/, std::optional<Record> found) {
                                    result = frozen.network.refine(source, std::move(found));
                                  });
  const WindowPolicy policy(recipe, frozen.network.model().description());
  if (item.needs_windows(policy)) {
    predictor.run_windows(session, policy, item);
  } else {
    predictor.run_batch({item}, inference_batch_size(recipe));
  }
  return result;
}

void run_inference(Session& session, const Recipe& recipe, const FrozenGraph& frozen,
                   const Inference& inference) {
  const at::NoGradGuard no_grad;
  InferenceLoop(session, recipe, frozen, inference).run();
}

}  // namespace toolkit
