#include "common/command.hpp"
#include "common/settings.hpp"
#include "host/infer/stream.hpp"
#include "host/jobs/predict_stream.hpp"
#include "host/run/run_folder.hpp"
#include "host/storage/staging.hpp"

namespace toolkit::app {
namespace {

Flags predict_flags() {
  return network_flags() +
         Flags{
             {"out", "DIR", "where the results go (default: a new folder under runs/)"},
             {"overlay", "", "also draw the predictions on the inputs"},
             save_flag(),
             {"raw", "",
              "feed .npy batches to the bare network; output k of x.npy becomes x.k.npy"},
             {"score-threshold", "X", "report only what scores above X", "predict.score_threshold"},
             {"classes", "A,B", "report only these classes", "predict.classes"}} +
         recipe_flags() + compute_flags();
}

std::string place_of_results(const Arguments& arguments) {
  return arguments.value("out").empty() ? RunFolder::unused("predict").string()
                                        : arguments.value("out");
}

/// A stream may never end, so files are written only if a flag asks for some.
void run_on_stream(const Invocation& invocation, const Arguments& arguments,
                   const NetworkSource& source, const Strings& inputs) {
  if (inputs.size() > 1 || arguments.has("raw"))
    throw InputError("a camera or a stream must be the only input, and cannot be read with --raw");
  std::optional<Destination> out;
  OutputRequest output;
  if (arguments.has("out") || arguments.has("overlay") || arguments.has("save")) {
    const std::string place = place_of_results(arguments);
    out.emplace(invocation.session, place);
    output = {out->local(), arguments.has("overlay"), out->address(),
              formats_of(arguments, invocation.session.registry())};
    invocation.console.info("Writing to {}", public_form(place));
  }
  predict_stream(invocation.session, source, inputs[0], output,
                 [&](const Json& result) { invocation.console.print(to_text(result) + "\n"); });
  if (out) out->deliver();
}

void run(const Invocation& invocation) try {
  const Arguments arguments = parse_with_aliases(invocation, plugin_aliases(invocation));
  Strings inputs = arguments.positional();
  Strings further = further_checkpoints(invocation, arguments);
  // A folder of images may hold a checkpoint too.
  if (!further.empty() && further.size() == inputs.size() && is_folder(further.back()))
    further.pop_back();
  for (const std::string& word : further) std::erase(inputs, word);
  const NetworkSource source = network_source(invocation, arguments, further);
  if (inputs.empty()) throw InputError("name the files or folders to predict for");

  arguments.forbid_with(
      "raw", {"overlay", "score-threshold", "classes", "detector", "save", "tile", "track", "tta"});

  if (std::ranges::any_of(inputs, is_stream))
    return run_on_stream(invocation, arguments, source, inputs);

  const std::string place = place_of_results(arguments);
  const Destination out(invocation.session, place);
  const std::string shown = public_form(place);
  const Json result = (arguments.has("raw") ? predict_raw : predict)(
      invocation.session, source, {inputs.begin(), inputs.end()},
      {out.local(), arguments.has("overlay"), out.address(),
       formats_of(arguments, invocation.session.registry())});
  out.deliver();
  const Strings failed = result["failed"];
  for (size_t i = 1; i < failed.size(); ++i) invocation.console.warn("{}", failed[i]);
  const int64_t count = result["predicted"];
  invocation.console.print(
      fmt::format("Wrote predictions for {} file{} to {}\n", count, count == 1 ? "" : "s", shown));
  if (!failed.empty()) {
    throw InputError("{} (inputs left out: {})", failed.front(), failed.size());
  }
} catch (...) {
  rethrow_naming("loading the network, or saving its results",
                 "use a smaller network, or a machine with more memory");
}

}  // namespace

Command this_command() {
  return {
      "Usage: toolkit-predict --checkpoint FILE... INPUT... [--out DIR] [FLAG...]\n"
      "       toolkit-predict --plugin NAME --weights FILE INPUT... [--out DIR] [FLAG...]\n\n"
      "Runs a trained network on files, on the files below folders, or on a camera or an RTSP or\n"
      "HTTP stream, whose results it prints as lines of JSON.",
      predict_flags(), run};
}

}  // namespace toolkit::app
