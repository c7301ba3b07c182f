#pragma once

#include <string>
#include <vector>

#include "host/base/json.hpp"

namespace toolkit {

/// One call of an operation, or a part of a step. Times are in microseconds.
struct TraceSpan {
  std::string name;
  std::string shapes;  ///< Of the tensors that it was given.
  double start = 0;
  double duration = 0;
  double own = 0;  ///< The duration without that of the spans inside it.
};

/// The spans of one thread, in the order of their starts. The first holds all the others.
using Trace = std::vector<TraceSpan>;

/// In Chrome's trace event format.
Json to_chrome_trace(const Trace& trace);

/// [{"name", "calls", "own_seconds", "seconds"}] for each name, by falling own time. "seconds"
/// includes inner spans, but counts those of the same name once.
Json total_by_operation(const Trace& trace);

/// The first `most` of those totals as a table, and one row for the rest.
std::string format_operation_table(const Json& totals, size_t most);

}  // namespace toolkit
