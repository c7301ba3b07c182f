#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "host/export/export.hpp"
#include "host/plugin/kinds.hpp"
#include "host/recipe/recipe.hpp"

namespace toolkit {

/// A transform or a codec, with what toolkit/abi/graph.h tells.
template <class Kind>
class WithGraph : public Kind {
 public:
  WithGraph(Session& session, const Json& entry, const Json& description)
      : Kind(session, entry, description),
        graph_(this->template extension<tk_graph>(TK_GRAPH_EXTENSION, &tk_graph::apply)
                   .value_or(tk_graph{})) {}

  bool has_graph() const { return graph_.apply != nullptr; }
  Record apply_graph(const Record& inputs) const {
    Record outputs;
    this->invoke(this->call(), graph_.apply, &inputs, &outputs);
    if (outputs.fields.empty()) throw Failure("the graph of {} gave no outputs", this->label());
    return outputs;
  }
  void restore_graph(const Record& inputs, Record& predictions) const {
    if (graph_.restore != nullptr)
      this->invoke(this->call(), graph_.restore, &inputs, &predictions);
  }

 private:
  tk_graph graph_;
};

/// As much of a recipe's way from images to predictions as can be recorded.
class PredictionPath {
 public:
  /// Warns if it must leave out the codec, and throws if it cannot meet the request. `model` must
  /// outlive it.
  PredictionPath(Session& session, const Recipe& recipe, const Model& model,
                 const ExportRequest& request);

  /// Its outputs are averaged with the first model's. It must outlive this too.
  void add_member(const Model& member) { members_.push_back(&member); }

  /// Only while it is recorded.
  Record operator()(Record batch) const;

  /// The recipe's entries of the transforms that this includes, and of those that it does not.
  const Json& included() const { return included_; }
  const Json& left_out() const { return left_out_; }
  bool decodes() const { return codec_.has_value(); }
  bool resizes() const { return resizes_; }

 private:
  void take_transforms(Session& session, const Recipe& recipe, bool may_resize);
  void require_any_size() const;
  Record forward(const Record& batch) const;
  Record for_codec(Record outputs, const Record& batch) const;

  const Model& model_;
  std::vector<const Model*> members_;
  std::deque<WithGraph<Transform>> transforms_;
  std::optional<WithGraph<Codec>> codec_;
  Strings codec_inputs_;  ///< The fields of the batch that the codec has asked for.
  bool flip_test_;
  bool nms_;
  bool resizes_ = false;
  Json included_ = Json::array();
  Json left_out_ = Json::array();
};

/// The entries of the transforms that prediction applies.
std::vector<Json> prediction_transforms(const Recipe& recipe);

}  // namespace toolkit
