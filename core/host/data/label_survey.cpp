#include "host/data/label_survey.hpp"

#include <ATen/ops/tensor.h>

#include "host/data/prefetcher.hpp"

namespace toolkit {
namespace {

constexpr int64_t kMostSurveyedSamples = 500;
/// Counting every image as if it had been decoded.
constexpr int64_t kMostSurveyedBytes = int64_t{4} << 30;

std::pair<std::optional<Record>, int64_t> labels_and_bytes(const Dataset& dataset,
                                                           const std::string& split,
                                                           int64_t index) try {
  Record sample = dataset.get(split, index, /*defers=*/true);
  const int64_t bytes = sample.bytes();
  for (Field& field : sample.fields) {
    if (is_dense(field)) field = {field.name + ".shape", at::tensor(field.tensor.sizes())};
  }
  return {std::move(sample), bytes};
} catch (const InputError&) {
  return {std::nullopt, 0};
}

}  // namespace

std::vector<Record> survey_labels(Session& session, const Dataset& dataset, const Subset& samples,
                                  int64_t workers) {
  const int64_t count = std::min(samples.size(), kMostSurveyedSamples);
  Prefetcher<std::pair<std::optional<Record>, int64_t>> loader(
      [&](int64_t i) {
        const int64_t position = (RandomKey() / "survey").permuted(i, samples.size());
        return labels_and_bytes(dataset, samples.split, samples.indices[position]);
      },
      {.end = count, .workers = workers, .capacity = workers + 1});
  std::vector<Record> surveyed;
  for (int64_t i = 0, total = 0; i < count && total < kMostSurveyedBytes; ++i) {
    session.throw_if_stopped();
    auto [labels, bytes] = loader.next();
    total += bytes;
    if (labels) surveyed.push_back(std::move(*labels));
  }
  return surveyed;
}

}  // namespace toolkit
