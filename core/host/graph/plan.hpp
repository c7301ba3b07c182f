#pragma once

#include <functional>
#include <vector>

#include "host/graph/destination.hpp"
#include "host/graph/fused.hpp"
#include "host/graph/recording.hpp"

namespace toolkit {

/// A recording made ready to run: chains are fused, and each value is dropped after its last use.
class Plan {
 public:
  Plan(Recording recording, FoldedConvolutions& convolutions);

  bool fits(const Record& batch) const { return recording_.fits(batch); }
  size_t action_count() const { return actions_.size(); }
  /// Thread-safe.
  Record run(const Record& batch) const;

 private:
  using Values = std::vector<at::Tensor>;

  struct Action {
    std::function<void(Values&)> run;
    std::vector<int> reads, writes;
    std::vector<int> drops{};
  };

  Action action_for(const Step& step, const Destinations& destinations) const;
  static Action action_for(const Chain& chain, const Destinations& destinations,
                           FoldedConvolutions& convolutions);

  Recording recording_;
  std::vector<Action> actions_;
};

}  // namespace toolkit
