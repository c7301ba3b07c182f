#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/components/kinds.hpp"
#include "host/data/collate.hpp"
#include "host/report/meters.hpp"

namespace toolkit {

/// A loss's sums and counts over several batches.
class LossTotals {
 public:
  void add_counts(const Loss& loss, const Batch& batch, const Moment& moment);
  void add_sums(const Record& sums);
  void add_measures(const Loss& loss, const Record& outputs, const Batch& batch);

  /// What a term's sum is divided by.
  double divisor(const std::string& term) const;
  /// "loss", then each term if there are several, then the measures.
  Terms terms() const;

 private:
  int64_t samples_ = 0;
  std::map<std::string, double> counts_;
  Terms sums_;
  std::map<std::string, double> measures_;  ///< Weighted by samples.
};

/// Accumulates the gradients of one step's batches, as if they were one, and returns the loss.
/// Throws, naming step, term and samples, if a term is not finite.
Terms accumulate_gradients(const Model& model, const Loss& loss, const std::vector<Batch>& batches,
                           const Moment& moment);

}  // namespace toolkit
