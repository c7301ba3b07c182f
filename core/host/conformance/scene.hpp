#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "host/infer/inference.hpp"

namespace toolkit {

/// A little of a recipe's data, at each point of its way, for trying a component on. A `variant`
/// chooses among the samples. The network has its initial weights.
class Scene {
 public:
  Scene(Session& session, const Recipe& recipe);

  const Recipe& recipe() const { return recipe_; }
  /// The dataset's, and then with what the model added.
  const Dataset& dataset() const { return *dataset_; }
  const Json& dataset_description() const { return dataset_->description(); }
  const Json& description() const { return network_.model().description(); }

  Record source(int64_t variant, bool training) const;
  /// Two transformed training samples, without targets.
  std::vector<Record> samples(int64_t variant) const;
  /// The same as a batch, with targets.
  Record batch(int64_t variant) const;

  Record outputs(const Record& batch, bool training);
  Record prediction(const Record& source);
  /// Throws unless the recipe's loss and codec take the model's outputs.
  void pass_through();

 private:
  const FrozenGraph& frozen();

  Session& session_;
  Recipe recipe_;
  std::unique_ptr<Dataset> dataset_;
  Network network_;
  std::optional<FrozenGraph> frozen_;
};

}  // namespace toolkit
