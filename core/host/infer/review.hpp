#pragma once

#include <deque>
#include <span>
#include <string>
#include <vector>

#include "host/plugin/kinds.hpp"
#include "host/recipe/recipe.hpp"

namespace toolkit {

/// What a report tells of an evaluation besides its scores. A sample is drawn as it passes, if it
/// is among the best or the worst so far, so that none is kept or predicted twice. What fails in
/// here is only a warning, since it is no reason to lose the scores or a run.
class Review {
 public:
  /// Without `with_scores`, the samples' rows have only their names and sizes.
  Review(Session& session, const Recipe& recipe, Json description, bool with_scores);

  /// `tallies` are the sample's, one for each metric.
  void add(const Record& source, const Record& prediction, const std::deque<Metric>& metrics,
           std::span<const Record> tallies);
  /// What the metric makes of all the samples. Whatever an earlier one has said is left out. `load`
  /// reads the sample of that name again, to draw a label that is in doubt.
  void add_findings(const Metric& metric, const std::vector<Record>& tallies,
                    const std::function<Record(const std::string& name)>& load);

  /// Hands over the samples and pictures, for `merge` on any rank.
  Json take();
  void merge(const Json& taken);

  /// {"samples": [{name, sizes, scores}], "ranked_by", "best" and "worst": [{"name", "score",
  /// "url"}], "doubts": [{"name", "text", "url"}], "notes", "charts", "tables", "score_threshold"}
  Json result() const;

 private:
  void attempt(const std::function<void()>& work);
  void offer(const Record& source, const Record& prediction, const Json& scores);
  bool is_extreme(double merit) const;
  void keep(Json picture);
  std::string draw(Record source, const Record& prediction);

  Session& session_;
  const Recipe& recipe_;
  Json description_;
  bool with_scores_;
  Json samples_ = Json::array();
  std::vector<Json> pictures_;  ///< By falling merit.
  Json findings_ = Json::object();
  bool has_warned_ = false;
};

}  // namespace toolkit
