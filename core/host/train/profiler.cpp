#include "host/train/profiler.hpp"

#include <ATen/core/ivalue.h>
#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>
#include <fmt/format.h>

#include "host/base/stopwatch.hpp"

namespace toolkit {
namespace {

struct Tracer {
  Stopwatch clock;
  Trace spans;
  std::vector<size_t> open;  ///< The innermost last.

  double now() const { return clock.seconds() * 1e6; }
};

// LibTorch's callbacks are bare functions.
thread_local Tracer* active_tracer = nullptr;

std::string input_shapes(const at::RecordFunction& call) {
  std::string text;
  for (const c10::IValue& input : call.inputs()) {
    if (!input.isTensor() || !input.toTensor().defined()) continue;
    text +=
        fmt::format("{}[{}]", text.empty() ? "" : " ", fmt::join(input.toTensor().sizes(), ","));
  }
  return text;
}

std::unique_ptr<at::ObserverContext> open_span(const at::RecordFunction& call) {
  if (Tracer* tracer = active_tracer) {
    tracer->open.push_back(tracer->spans.size());
    tracer->spans.push_back({call.name(), input_shapes(call), tracer->now()});
  }
  return nullptr;
}

void close_span(const at::RecordFunction& /*call*/, at::ObserverContext* /*context*/) {
  Tracer* tracer = active_tracer;
  if (tracer == nullptr) return;
  TraceSpan& span = tracer->spans[tracer->open.back()];
  tracer->open.pop_back();
  span.duration = tracer->now() - span.start;
  span.own += span.duration;
  if (!tracer->open.empty()) tracer->spans[tracer->open.back()].own -= span.duration;
}

}  // namespace

Trace trace_of(const char* name, const std::function<void()>& work) {
  Tracer tracer;
  const at::CallbackHandle callback = at::addThreadLocalCallback(
      at::RecordFunctionCallback(open_span, close_span).needsInputs(true));
  active_tracer = &tracer;
  const auto stop = c10::make_scope_exit([callback] {
    at::removeCallback(callback);
    active_tracer = nullptr;
  });
  {
    RECORD_USER_SCOPE(name);
    work();
  }
  return std::move(tracer.spans);
}

}  // namespace toolkit
