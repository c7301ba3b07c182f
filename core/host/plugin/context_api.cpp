#include "host/plugin/call.hpp"
#include "host/plugin/pass_watcher.hpp"
#include "host/plugin/session.hpp"

namespace toolkit {

Call::Call(Session& owner, const StepContext& step_context)
    : tk_context{.struct_size = sizeof(tk_context),
                 .host = &host_table(),
                 .epoch = step_context.epoch,
                 .step = step_context.step,
                 .mode = step_context.training ? TK_MODE_TRAIN : TK_MODE_EVAL,
                 .reserved = 0},
      session(owner),
      key(step_context.key) {}

const tk_context_api kContextApi{
    .struct_size = sizeof(tk_context_api),
    .fail =
        [](tk_context* context, tk_status status, const char* message) noexcept {
          Call::of(context).error = message;
          return status;
        },
    .error = [](const tk_context* context) noexcept { return Call::of(context).error.c_str(); },
    .log =
        [](tk_context* context, tk_severity severity, const char* message) noexcept {
          const Level level = severity == TK_INFO ? Level::kInfo : Level::kWarning;
          guarded(context, [&] { Call::of(context).session.log_once(level, message); });
        },
    .report_problem =
        [](tk_context* context, tk_severity severity, const char* place,
           const char* message) noexcept {
          guarded(context, [&] {
            Call::of(context).session.add_problem({severity == TK_ERROR, place, message});
          });
        },
    .cancelled =
        [](const tk_context* context) noexcept {
          const Call& call = Call::of(context);
          return call.cancellable && call.session.stop_requested();
        },
    .random_bits =
        [](tk_context* context) noexcept {
          guarded(context,
                  [&] { note_obstacle(Call::of(context), "draws random numbers on the CPU"); });
          return Call::of(context).random_bits();
        },
};

}  // namespace toolkit
