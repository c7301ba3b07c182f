#include "host/infer/inference.hpp"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/cat.h>

#include "host/data/prefetcher.hpp"

namespace toolkit {
namespace {

struct Item {
  Record source;
  std::vector<Record> samples;  ///< None if the source was skipped.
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

void run_batch(const Network& network, const std::vector<Item>& items, const Inference& inference) {
  std::vector<Record> samples;
  for (const Item& item : items)
    samples.insert(samples.end(), item.samples.begin(), item.samples.end());
  if (samples.empty()) return;
  const Batch batch = collate(samples);
  const Record outputs = network.model().forward(batch.record, {});
  if (inference.on_batch) inference.on_batch(batch, outputs);

  int64_t row = 0;
  for (const Item& item : items) {
    std::optional<Record> prediction;
    for (const Record& sample : item.samples) {
      Record found = network.predict(item.source, sample, row_of(outputs, row++, batch.size()));
      if (prediction) {
        append_objects(*prediction, found);
      } else {
        prediction = std::move(found);
      }
    }
    if (prediction) inference.on_prediction(item.source, *prediction);
  }
}

}  // namespace

int64_t inference_batch_size(const Recipe& recipe) {
  const auto size = recipe.get<int64_t>("eval.batch_size");
  return size > 0 ? size : recipe.get<int64_t>("train.batch_size");
}

void run_inference(Session& session, const Recipe& recipe, const Network& network,
                   const Inference& inference) {
  const at::NoGradGuard no_grad;
  const int64_t batch_size = inference_batch_size(recipe);
  const auto workers = recipe.get<int64_t>("workers");
  const auto prepare = [&](int64_t index) -> Item {
    std::optional<Record> source = inference.load(index);
    if (!source) return {};
    auto samples = network.prepare(*source, Moment() / index, inference.on_batch != nullptr);
    return {std::move(*source), std::move(samples)};
  };
  Prefetcher<Item> loader(
      prepare, {.end = inference.count, .workers = workers, .capacity = batch_size + workers});

  for (int64_t done = 0; done < inference.count;) {
    session.throw_if_stopped();
    std::vector<Item> items;
    for (; done < inference.count && std::ssize(items) < batch_size; ++done) {
      items.push_back(loader.next());
    }
    run_batch(network, items, inference);
    if (!inference.label.empty())
      session.reporter().progress({inference.label, done, inference.count});
  }
}

}  // namespace toolkit
