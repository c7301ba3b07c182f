#include "host/infer/inference.hpp"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>

#include "host/data/prefetcher.hpp"
#include "host/infer/map_back.hpp"
#include "host/infer/windows.hpp"

namespace toolkit {
namespace {

/// How much may be loaded ahead of the batch in hand.
constexpr int64_t kPrefetchBytes = int64_t{256} << 20;

struct Item {
  Record source;
  std::vector<Record> samples;
  bool skipped = false;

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

/// Adds the objects that were found in another sample of the same source.
void append_objects(Record& prediction, const Record& more) {
  for (Field& field : prediction.fields) {
    const Field* other = more.find(field.name);
    if (other == nullptr || (field.role != TK_ROLE_BOXES && field.role != TK_ROLE_KEYPOINTS &&
                             field.role != TK_ROLE_PER_OBJECT)) {
      throw Failure(
          "cannot join '{}' over the several samples of one source: it has no row for each "
          "object",
          field.name);
    }
    field.tensor = at::cat({field.tensor, other->tensor});
  }
}

/// Hands on an item's prediction. `predict(sample)` gives one in the sample's coordinates.
template <class Predict>
void deliver(const Network& network, const Item& item, const Inference& inference,
             const Predict& predict) {
  std::optional<Record> prediction;
  for (const Record& sample : item.samples) {
    Record found = map_back(predict(sample), sample, item.source);
    if (prediction) {
      append_objects(*prediction, found);
    } else {
      prediction = std::move(found);
    }
  }
  inference.on_prediction(item.source, prediction ? network.refine(*prediction) : Record());
}

Record forward_samples(const SteadyNetwork& steady, const std::vector<Record>& samples,
                       const Inference& inference) {
  const Batch batch = collate(samples);
  const auto forward = [&](const Record& inputs) {
    return inference.forward ? inference.forward(inputs) : steady.predictor.forward(inputs);
  };
  Record outputs = forward(batch.record);
  if (inference.on_batch) inference.on_batch(batch, outputs);
  if (!steady.network.flip_test()) return outputs;
  Record mirrored = batch.record;
  for (Field& field : mirrored.fields) {
    if (field.role == TK_ROLE_IMAGE) field.tensor = field.tensor.flip(-1);
  }
  for (const Field& field : forward(mirrored).fields)
    outputs.set({field.name + ".mirrored", field.tensor, field.role});
  return outputs;
}

/// One source may make any number of samples, so they are passed on `batch_size` at a time.
void run_batch(const SteadyNetwork& steady, const std::vector<Item>& items, int64_t batch_size,
               const Inference& inference) {
  std::vector<Record> samples;
  for (const Item& item : items)
    samples.insert(samples.end(), item.samples.begin(), item.samples.end());
  Record outputs;
  int64_t index = 0;
  for (const Item& item : items) {
    deliver(steady.network, item, inference, [&](const Record& sample) {
      const int64_t row = index % batch_size;
      const auto first = samples.begin() + (index++ - row);
      const int64_t rows = std::min(batch_size, samples.end() - first);
      if (row == 0) outputs = forward_samples(steady, {first, first + rows}, inference);
      return steady.network.decode(sample, row_of(outputs, row, rows));
    });
  }
}

void run_windows(Session& session, const SteadyNetwork& steady, const WindowPolicy& policy,
                 const Item& item, const Inference& inference) {
  const Network& network = steady.network;
  deliver(network, item, inference, [&](const Record& sample) {
    const auto forward = [&](const Record& window, int64_t index, int64_t count) {
      session.throw_if_stopped();
      if (!inference.label.empty())
        session.reporter().progress({"Windows of " + sample.text("name"), index + 1, count});
      return row_of(forward_samples(steady, {window}, inference), 0, 1);
    };
    return slide_windows(
        sample, {.window = policy.window_for(sample),
                 .overlap = policy.overlap(),
                 .forward = forward,
                 .decode = [&](const Record& outputs) { return network.decode(sample, outputs); }});
  });
}

}  // namespace

int64_t inference_batch_size(const Recipe& recipe) {
  const auto size = recipe.get<int64_t>("eval.batch_size");
  return size > 0 ? size : recipe.get<int64_t>("train.batch_size");
}

Record predict_one(Session& session, const Recipe& recipe, const SteadyNetwork& steady,
                   const Record& source) {
  const at::NoGradGuard no_grad;
  const Item item{source, steady.network.prepare(source, Moment() / int64_t{0}, false)};
  Record result;
  const Inference inference{
      .label = "", .load = {}, .on_prediction = [&](const Record& /*source*/, const Record& found) {
        result = found;
      }};
  const WindowPolicy policy(recipe, steady.network.model().description());
  if (item.needs_windows(policy)) {
    run_windows(session, steady, policy, item, inference);
  } else {
    run_batch(steady, {item}, inference_batch_size(recipe), inference);
  }
  return result;
}

void run_inference(Session& session, const Recipe& recipe, const SteadyNetwork& steady,
                   const Inference& inference) {
  const at::NoGradGuard no_grad;
  const Network& network = steady.network;
  const int64_t batch_size = inference_batch_size(recipe);
  const auto workers = recipe.get<int64_t>("workers");
  const auto prepare = [&](int64_t index) -> Item {
    try {
      std::optional<Record> source = inference.load(index);
      if (!source) return {{}, {}, true};
      auto samples = network.prepare(*source, Moment() / index, inference.on_batch != nullptr);
      return {std::move(*source), std::move(samples)};
    } catch (const InputError& error) {
      if (!inference.on_bad_input) throw;
      inference.on_bad_input(index, error.what());
      return {{}, {}, true};
    }
  };
  const WindowPolicy policy(recipe, network.model().description());
  Prefetcher<Item> loader(prepare, {.end = inference.count, .workers = workers, .capacity = 0});

  std::vector<Item> batch;
  Sizes shape;
  const auto flush = [&] { run_batch(steady, std::exchange(batch, {}), batch_size, inference); };
  for (int64_t done = 1; done <= inference.count; ++done) {
    session.throw_if_stopped();
    Item item = loader.next();
    loader.set_capacity(std::min(batch_size + workers, kPrefetchBytes / (item.bytes() + 1)));
    // Padding to a neighbour's size would make a prediction depend on that neighbour.
    if (!item.samples.empty() && std::exchange(shape, item.shape()) != item.shape()) flush();
    if (item.needs_windows(policy)) {
      flush();
      run_windows(session, steady, policy, item, inference);
    } else if (inference.may_skip_recording && inference.count == 1 && !item.skipped &&
               std::ssize(item.samples) <= batch_size) {
      run_batch(SteadyNetwork(network, /*replays=*/false), {item}, batch_size, inference);
    } else if (!item.skipped) {
      batch.push_back(std::move(item));
    }
    if (std::ssize(batch) == batch_size || done == inference.count) flush();
    if (!inference.label.empty() && batch.empty())
      session.reporter().progress({inference.label, done, inference.count});
  }
}

}  // namespace toolkit
