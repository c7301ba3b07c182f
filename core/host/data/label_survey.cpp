#include "host/data/label_survey.hpp"

#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>

#include "host/data/prefetcher.hpp"

namespace toolkit {
namespace {

constexpr int64_t kMostSurveyedSamples = 500;
/// Counting every image as if it had been decoded.
constexpr int64_t kMostSurveyedBytes = int64_t{4} << 30;

/// [2, axes]: the first index with a value that is not 0, and the one after the last.
at::Tensor nonzero_bounds(const at::Tensor& image) {
  const at::Tensor inside = image.ne(0).any(0);
  at::Tensor bounds = at::zeros({2, inside.dim()}, at::kLong);
  for (int64_t axis = 0; axis < inside.dim(); ++axis) {
    const at::Tensor used = inside.movedim(axis, 0).flatten(1).any(1).nonzero();
    bounds[0][axis].fill_(used.numel() > 0 ? used.min().item<int64_t>() : 0);
    bounds[1][axis].fill_(used.numel() > 0 ? used.max().item<int64_t>() + 1 : inside.size(axis));
  }
  return bounds;
}

/// [256, 5]: for each class id, its voxels, those of them in further layers, and the sums of their
/// x, y and z.
at::Tensor class_moments(const at::Tensor& mask) {
  const at::Tensor ids = mask.contiguous();
  const auto* next = ids.const_data_ptr<uint8_t>();
  const int64_t width = ids.size(-1);
  const int64_t height = ids.size(-2);
  const int64_t rows = ids[0].numel() / width;
  at::Tensor moments = at::zeros({256, 5}, at::kLong);
  auto sums = moments.accessor<int64_t, 2>();
  for (int64_t row = 0; row < ids.size(0) * rows; ++row) {
    for (int64_t x = 0; x < width; ++x) {
      const uint8_t id = *next++;
      if (id == 0) continue;
      const std::array<int64_t, 5> terms{1, row >= rows ? 1 : 0, x, row % height,
                                         row % rows / height};
      for (int64_t i = 0; i < std::ssize(terms); ++i) sums[id][i] += terms[i];
    }
  }
  return moments;
}

std::pair<std::optional<Record>, int64_t> labels_and_bytes(const Dataset& dataset,
                                                           const std::string& split,
                                                           int64_t index) try {
  Record sample = dataset.get(split, index, /*defers=*/true);
  const int64_t bytes = sample.bytes();
  for (const Field& field : std::vector(sample.fields)) {
    if (field.role == TK_ROLE_IMAGE && field.tensor.dim() == 4)
      sample.set({field.name + ".nonzero", nonzero_bounds(field.tensor)});
    if (field.role == TK_ROLE_MASK && field.tensor.scalar_type() == at::kByte &&
        field.tensor.dim() >= 3 && field.tensor.numel() > 0 && field.tensor.has_storage())
      sample.set({field.name + ".moments", class_moments(field.tensor)});
  }
  for (Field& field : sample.fields) {
    if (is_dense(field)) field = {field.name + ".shape", at::tensor(field.tensor.sizes())};
  }
  return {std::move(sample), bytes};
} catch (const InputError&) {
  return {std::nullopt, 0};
}

}  // namespace

std::vector<Record> survey_labels(Session& session, const Dataset& dataset, const Subset& samples,
                                  int64_t workers, SurveyExtent extent) {
  const bool is_whole = extent == SurveyExtent::kAll;
  const int64_t count = is_whole ? samples.size() : std::min(samples.size(), kMostSurveyedSamples);
  Prefetcher<std::pair<std::optional<Record>, int64_t>> loader(
      [&](int64_t i) {
        const int64_t position = (RandomKey() / "survey").permuted(i, samples.size());
        return labels_and_bytes(dataset, samples.split, samples.indices[position]);
      },
      {.end = count, .workers = workers, .capacity = workers + 1});
  std::vector<Record> surveyed;
  for (int64_t i = 0, total = 0; i < count && (is_whole || total < kMostSurveyedBytes); ++i) {
    session.throw_if_stopped();
    auto [labels, bytes] = loader.next();
    total += bytes;
    if (labels) surveyed.push_back(std::move(*labels));
  }
  return surveyed;
}

}  // namespace toolkit
