#include <unistd.h>

#include "common/command.hpp"
#include "common/ranks.hpp"
#include "common/settings.hpp"
#include "host/report/scores.hpp"
#include "host/storage/staging.hpp"

namespace toolkit::app {
namespace {

Flags network_side() {
  return network_flags() +
         Flags{
             {"data", "PATH", "the dataset (default: the one that it was trained on)", "data.path"},
             {"split", "NAME", "the split to score (default: the one it was validated on)"},
             {"out", "DIR", "also write the predictions there"},
             {"overlay", "", "with --out: also draw them"},
             save_flag(),
             {"report", "",
              "write report.html and samples.csv: in the PATH that follows, in --out, or here"},
             {"nproc", "N", "share the samples among that many processes, each with its own GPU",
              "parallel.nproc"}} +
         dataset_flags() + compute_flags();
}

Flags file_side() {
  return {{"metric", "NAME", "score a file of predictions with this metric, and run no network"},
          {"truth", "PATH", "with --metric: the annotations"},
          {"predictions", "PATH", "with --metric: what to score"}};
}

/// "" if none is asked for.
fs::path table_file(const Arguments& arguments) {
  fs::path file = arguments.value("csv");
  if (file.empty()) return file;
  if (is_remote(file) || lowercase(file.extension()) != ".csv")
    throw InputError("--csv takes a local path that ends in .csv");
  if (is_present(file))
    throw InputError("{}: --csv would replace it; name a new file", file.string());
  if (file.has_parent_path()) fs::create_directories(file.parent_path());
  return file;
}

/// The positional words that are no checkpoints.
Strings plain_words(const Invocation& invocation, const Arguments& arguments) {
  Strings words = arguments.positional();
  for (const std::string& word : further_checkpoints(invocation, arguments))
    words.erase(std::ranges::find(words, word));
  return words;
}

Json score_prediction_files(const Invocation& invocation, const Arguments& arguments) {
  for (const Flag& flag : file_side()) {
    if (!arguments.has(flag.name))
      throw InputError("--metric, --truth and --predictions go together");
  }
  for (const Flag& flag : network_side()) arguments.forbid_with("metric", {flag.name});
  const std::string name = arguments.value("metric");
  const Recipe recipe(overlay({{"metrics", {{name, Json::object()}}}},
                              user_recipe(invocation.session, arguments, {})),
                      invocation.session.registry());
  return score_files(invocation.session, recipe.at("metrics").at(name), arguments.value("truth"),
                     arguments.value("predictions"), table_file(arguments));
}

/// "" if none is asked for.
fs::path report_file(const Arguments& arguments, const Strings& words, const fs::path& out) {
  if (!arguments.has("report")) return {};
  const fs::path place = words.empty() ? out : fs::path(words[0]);
  if (is_remote(place)) throw InputError("--report takes a local path; to upload it, use --out");
  return lowercase(place.extension()) == ".html" ? place : place / "report.html";
}

/// Null in any process but the one that is to print the scores.
Json score_network(const Invocation& invocation, const Arguments& arguments,
                   const Destination& out) {
  NetworkSource source =
      network_source(invocation, arguments, further_checkpoints(invocation, arguments));
  if (arguments.has("track")) {
    if (arguments.has("nproc"))
      throw InputError("--track takes the frames in order; leave out --nproc");
    source.user["metrics"]["mot"]["use"] = "mot";
  }
  // A recipe that --config names may have the processes of its training.
  const Launch launch = arguments.has("nproc")
                            ? evaluation_launch(source.user, invocation.session.registry())
                            : Launch();
  if (launch.spawns) {
    if (arguments.has("out"))
      throw InputError("--out writes from a single process; leave out either it or --nproc");
    share_fetches_with_children();
    supervise(invocation, launch);
    return {};
  }
  return evaluate(
      invocation.session,
      {.source = std::move(source),
       .split = arguments.value("split"),
       .output = {out.local(), arguments.has("overlay"), out.address(),
                  formats_of(arguments, invocation.session.registry())},
       .report = report_file(arguments, plain_words(invocation, arguments), out.local()),
       .table = table_file(arguments),
       .launch = launch,
       .abandon = [&](const Error& error) { _exit(report_failure(invocation.console, error)); }});
}

void run(const Invocation& invocation) try {
  const Arguments arguments = parse_with_aliases(invocation, plugin_aliases(invocation));
  arguments.allow_positional((arguments.has("report") ? 1 : 0) +
                             further_checkpoints(invocation, arguments).size());
  for (const char* flag : {"overlay", "save"}) {
    if (arguments.has(flag) && !arguments.has("out"))
      throw InputError("--{} needs --out DIR", flag);
  }
  const bool from_files =
      std::ranges::any_of(file_side(), [&](const Flag& flag) { return arguments.has(flag.name); });
  const Destination out(invocation.session, from_files ? "" : arguments.value("out"));
  const Json scores = from_files ? score_prediction_files(invocation, arguments)
                                 : score_network(invocation, arguments, out);
  if (scores.is_null()) return;
  // Neither the scores nor the files are lost for a failure of the other.
  try {
    invocation.console.print(arguments.has("json") ? to_text(scores) + "\n"
                                                   : format_score_table(scores));
  } catch (const Error&) {
    out.deliver();
    throw;
  }
  out.deliver();
} catch (...) {
  rethrow_naming("loading or scoring",
                 "lower --batch-size, --window or --workers, or score smaller files");
}

}  // namespace

Command this_command() {
  return {
      "Usage: toolkit-eval --checkpoint FILE [--data PATH] [--split NAME] [--report [PATH]] "
      "[FLAG...]\n"
      "       toolkit-eval --metric NAME --truth PATH --predictions PATH [--json]\n\n"
      "Scores a trained network on a dataset, or predictions that any program wrote.",
      network_side() + file_side() + recipe_flags() +
          Flags{{"csv", "FILE", "also write each sample's scores there"},
                {"json", "", "print the scores as JSON"}},
      run};
}

}  // namespace toolkit::app
