#pragma once

#include "host/plugin/session.hpp"
#include "host/record/record.hpp"
#include "host/report/history.hpp"
#include "host/report/report.hpp"
#include "host/report/train_log.hpp"
#include "host/train/best.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {

/// All that training writes to its folder. Only rank 0 has one.
class RunWriter {
 public:
  RunWriter(Session& session, const Recipe& recipe, const RunFolder& folder, TrainLogOptions log);

  TrainLog& log() { return log_; }

  /// For a recipe whose later epochs have got other lengths.
  void reschedule(Timeline timeline, std::vector<int64_t> batch_sizes);
  /// How many epochs the best weights have had; null if there are none.
  Json best_epoch() { return member(best_.progress(), "epochs"); }

  void save_last(const Checkpoint& checkpoint);
  /// As the last one, and if one is due after that many epochs as a periodic one.
  void save_epoch(int64_t epochs, const Checkpoint& checkpoint);
  void offer(const Json& scores, const Checkpoint& weights) { best_.offer(scores, weights); }
  /// For a run that stops without having scored these weights.
  void offer_unscored(const Checkpoint& weights);

  /// The newest hundred are kept.
  void draw_sample(int64_t step, Record sample, const Json& description) const;

  /// Adds the title, the recipe, the curves and the best score. A failure is only a warning.
  void write_report(Report report);
  bool has_report() const { return fs::exists(folder_.path() / run_layout::kReport); }

  /// See `train`.
  Json result(int64_t step, bool finished);

 private:
  Session& session_;
  const Recipe& recipe_;
  const RunFolder& folder_;
  TrainLog log_;
  BestCheckpoints best_;
  History history_;
  bool has_saved_last_ = false;  ///< An earlier process's may be damaged.
  bool best_is_stale_ = false;   ///< Later weights were not validated.
};

/// Whether something that is done every `period`, or with 0 never, is done at `count`.
inline bool is_due(int64_t count, int64_t period) { return period > 0 && count % period == 0; }

}  // namespace toolkit
