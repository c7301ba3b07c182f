#include "host/report/trace.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <unistd.h>

namespace toolkit {

Json to_chrome_trace(const Trace& trace) {
  const pid_t process = getpid();
  Json events = Json::array();
  for (const TraceSpan& span : trace) {
    Json event{{"name", span.name},    {"ph", "X"},      {"ts", span.start},
               {"dur", span.duration}, {"pid", process}, {"tid", 0}};
    if (!span.shapes.empty()) event["args"]["shapes"] = span.shapes;
    events.push_back(std::move(event));
  }
  return {{"traceEvents", std::move(events)}, {"displayTimeUnit", "ms"}};
}

Json total_by_operation(const Trace& trace) {
  struct Total {
    int64_t calls = 0;
    double own = 0;
    double whole = 0;
    double end = 0;
  };
  std::map<std::string, Total> by_name;
  for (const TraceSpan& span : trace) {
    Total& total = by_name[span.name];
    ++total.calls;
    total.own += span.own;
    if (span.start < total.end) continue;
    total.whole += span.duration;
    total.end = span.start + span.duration;
  }
  std::vector<std::pair<std::string, Total>> ordered(by_name.begin(), by_name.end());
  std::ranges::stable_sort(ordered, std::greater(), [](const auto& row) { return row.second.own; });
  Json totals = Json::array();
  for (const auto& [name, total] : ordered) {
    totals.push_back({{"name", name},
                      {"calls", total.calls},
                      {"own_seconds", total.own / 1e6},
                      {"seconds", total.whole / 1e6}});
  }
  return totals;
}

std::string format_operation_table(const Json& totals, size_t most) {
  const auto milliseconds = [](const Json& row, const char* key) {
    return 1000 * row[key].get<double>();
  };
  double whole = 0;
  for (const Json& row : totals) whole += milliseconds(row, "own_seconds");

  std::string text = "    own ms   share    total ms   calls  operation\n";
  double rest = 0;
  for (size_t i = 0; i < totals.size(); ++i) {
    const Json& row = totals[i];
    const double own = milliseconds(row, "own_seconds");
    if (i >= most) {
      rest += own;
      continue;
    }
    text += fmt::format("{:10.2f}  {:5.1f}%  {:10.2f}  {:6}  {}\n", own, 100 * own / whole,
                        milliseconds(row, "seconds"), row["calls"].get<int64_t>(),
                        row["name"].get<std::string>());
  }
  if (totals.size() <= most) return text;
  return text + fmt::format("{:10.2f}  {:5.1f}%  {:18}  ({} others)\n", rest, 100 * rest / whole,
                            "", totals.size() - most);
}

}  // namespace toolkit
