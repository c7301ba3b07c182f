#include "host/data/negatives.hpp"

namespace toolkit {
namespace {

constexpr int64_t kIgnoredMaskValue = 255;

/// What is trained on, among a field's values. None for a field that holds no labels.
std::optional<at::Tensor> objects_among(const Field& field, const Record& sample) {
  const at::Tensor& values = field.tensor;
  if (holds_classes(field)) return values.ne(0).logical_and(values.ne(kIgnoredMaskValue));
  if (field.role == TK_ROLE_MASK || field.role == TK_ROLE_HEATMAP) return values.ne(0);
  if (field.role == TK_ROLE_KEYPOINTS) return values.select(-1, -1).gt(0);
  if (field.role != TK_ROLE_BOXES) return std::nullopt;
  at::Tensor trained = values.new_ones({values.size(0)}, at::kBool);
  for (const char* name : {"crowd", "difficult"}) {
    if (const Field* flags = sample.find(name)) trained = trained.logical_and(flags->tensor.eq(0));
  }
  return trained;
}

/// False too if its labels are of a kind that no role describes.
bool is_negative_sample(const Record& sample) {
  bool labelled = false;
  for (const Field& field : sample.fields) {
    const std::optional<at::Tensor> objects = objects_among(field, sample);
    if (objects && objects->any().item<bool>()) return false;
    labelled = labelled || objects.has_value();
  }
  return labelled;
}

}  // namespace

std::optional<Problem> lack_of_objects(Session& session, const Recipe& recipe,
                                       const Dataset& dataset, const Subset& samples) {
  const std::string path = recipe.text("data.path");
  if (path.empty()) return std::nullopt;
  bool any_read = false;
  for (int64_t i = 0; i < samples.size(); ++i) {
    session.throw_if_stopped();
    const int64_t position = (RandomKey() / "survey").permuted(i, samples.size());
    try {
      if (!is_negative_sample(dataset.get(samples.split, samples.indices[position])))
        return std::nullopt;
      any_read = true;
    } catch (const InputError&) {
      // It may hold the objects, and its own error says more.
      if (!recipe.get<bool>("data.skip_bad")) return std::nullopt;
    }
  }
  if (!any_read) return std::nullopt;
  return Problem{true, path,
                 fmt::format("none of the {} training samples of the split '{}' has an object, so "
                             "there is nothing to learn; add their labels",
                             samples.size(), samples.split)};
}

void require_objects(Session& session, const Recipe& recipe, const Dataset& dataset,
                     const Subset& samples) {
  if (const std::optional<Problem> lack = lack_of_objects(session, recipe, dataset, samples))
    throw InputError("{}: {}", lack->place, lack->message);
}

}  // namespace toolkit
