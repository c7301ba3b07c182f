#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "host/data/transforms.hpp"
#include "host/plugin/kinds.hpp"
#include "host/recipe/recipe.hpp"

namespace toolkit {

class Calibration;

/// A recipe's model with the transforms before it and the codec around it, and its filters.
class Network {
 public:
  /// `description` is the dataset's. The model's state is not yet initialised.
  Network(Session& session, const Recipe& recipe, const Json& description);

  Model& model() { return model_; }
  const Model& model() const { return model_; }

  /// Adds a model like the first, whose outputs are to be averaged with its. Its state is not yet
  /// initialised.
  Model& add_member(Session& session, const Recipe& recipe);
  const std::deque<Model>& members() const { return members_; }

  /// For int8, of all its models. May be null.
  const std::shared_ptr<const Calibration>& calibration() const { return calibration_; }
  /// Says that its models will never be trained.
  void finish_weights(std::shared_ptr<const Calibration> calibration) {
    calibration_ = std::move(calibration);
    has_final_weights_ = true;
  }
  bool has_final_weights() const { return has_final_weights_; }

  /// The network's inputs for one source. Thread-safe.
  std::vector<Record> prepare(const Record& source, const StepContext& step_context,
                              bool with_targets) const;
  /// Adds training targets to transformed samples. Thread-safe.
  std::vector<Record> encode(std::vector<Record> samples, const StepContext& step_context) const;

  /// The prediction for one sample, in its own coordinates. Without a codec, the outputs.
  Record decode(const Record& sample, const Record& outputs) const;
  /// The joined prediction for one source, as the codec and then the filters leave it.
  Record refine(const Record& source, std::optional<Record> prediction) const;
  /// Whether the codec wants the outputs for mirrored images too.
  bool flip_test() const { return flip_test_; }

 private:
  Json description_;
  Model model_;
  std::deque<Model> members_;
  std::shared_ptr<const Calibration> calibration_;
  bool has_final_weights_ = false;
  Transforms transforms_;
  std::optional<Codec> codec_;
  std::deque<Filter> filters_;
  bool flip_test_;
};

}  // namespace toolkit
