#include "host/conformance/scene.hpp"

#include <ATen/core/grad_mode.h>

#include "host/pack/open_dataset.hpp"

namespace toolkit {

Scene::Scene(Session& session, const Recipe& recipe)
    : session_(session),
      recipe_(with_dataset(session, recipe)),
      dataset_(open_dataset(session, recipe_)),
      network_(session, recipe_, dataset_->description()) {}

Record Scene::source(int64_t variant, bool training) const {
  Strings splits = dataset_->splits();
  std::erase_if(splits, [&](const std::string& split) { return dataset_->size(split) == 0; });
  if (splits.empty()) throw InputError("{} has no samples", dataset_->label());
  const auto wanted = std::ranges::find(splits, training ? "train" : "val");
  const std::string& split = wanted != splits.end() ? *wanted : splits.front();
  return dataset_->get(split, variant % dataset_->size(split));
}

std::vector<Record> Scene::samples(int64_t variant) const {
  constexpr int64_t kMostSources = 16;
  std::vector<Record> made;
  for (int64_t i = 0; made.size() < 2; ++i) {
    if (i == kMostSources) throw InputError("the transforms make no samples of this data");
    const StepContext step_context = StepContext{.training = true} / variant / i;
    for (Record& sample : network_.prepare(source(2 * variant + i, true), step_context, false))
      made.push_back(std::move(sample));
  }
  made.resize(2);
  return made;
}

Record Scene::batch(int64_t variant) const {
  const StepContext step_context{.training = true};
  return network_.model().prepare(collate(network_.encode(samples(variant), step_context)).record,
                                  step_context);
}

Record Scene::outputs(const Record& batch, bool training) {
  const at::NoGradGuard no_grad;
  return frozen().network.model().forward(batch, {.training = training});
}

Record Scene::prediction(const Record& source) {
  return predict_one(session_, recipe_, frozen(), source);
}

void Scene::pass_through() {
  if (const Json& entry = recipe_.at("loss"); !entry.is_null()) {
    const Record inputs = batch(0);
    Loss(session_, entry, description()).sum(outputs(inputs, true), inputs, {.training = true});
  }
  prediction(source(0, /*training=*/false));
}

const FrozenGraph& Scene::frozen() {
  if (frozen_) return *frozen_;
  network_.model().state().initialize(0);
  return frozen_.emplace(network_, PredictorOptions{.replays = false});
}

}  // namespace toolkit
