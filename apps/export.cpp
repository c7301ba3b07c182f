#include "host/export/export.hpp"

#include "common/command.hpp"
#include "common/settings.hpp"
#include "host/storage/staging.hpp"

namespace toolkit::app {
namespace {

Flags export_flags() {
  Flags flags = network_flags();
  std::erase_if(flags, [](const Flag& flag) {
    return flag.name != "checkpoint" && flag.name != "plugin" && flag.name != "weights";
  });
  return flags +
         Flags{
             {"out", "FILE.onnx", "the file to write"},
             {"precision", "fp32|fp16|int8",
              "of the weights and the layers; int8 needs a calibrated checkpoint"},
             {"resize", "", "take images of any size, and answer in their pixels"},
             {"no-nms", "", "give all of a detector's boxes, with a score for each class"},
             {"raw", "", "the bare network, without normalisation and decoding"},
             {"batch-size", "N", "fix the batch size, which is otherwise free, or 1 in int8"},
             {"input-size", "N[,N,N]", "fix the input's size, or change it", "input_size"},
             {"score-threshold", "X", "report only what scores above X", "predict.score_threshold"},
             {"classes", "A,B", "report only these classes", "predict.classes"}} +
         recipe_flags();
}

std::string describe_shapes(const char* label, const Json& shapes) {
  std::string lines;
  for (const auto& [name, shape] : shapes.items()) {
    Strings axes;
    for (const Json& axis : shape) axes.push_back(to_display(axis));
    lines += fmt::format("  {:<7}{} [{}]\n", label, name, join(axes));
  }
  return lines;
}

ExportPrecision file_precision(const Arguments& arguments) {
  const std::string name = arguments.has("precision") ? arguments.value("precision") : "fp32";
  if (name == "fp32") return ExportPrecision::kFloat32;
  if (name == "fp16") return ExportPrecision::kFloat16;
  if (name == "int8") return ExportPrecision::kInt8;
  throw InputError("--precision must be fp32, fp16 or int8, not '{}'", name);
}

void run(const Invocation& invocation) try {
  const Arguments arguments = parse_with_aliases(invocation, plugin_aliases(invocation));
  arguments.allow_positional(0);
  const NetworkSource source = network_source(invocation, arguments);
  if (!arguments.has("out")) throw InputError("name the file to write with --out FILE.onnx");
  arguments.forbid_with("raw", {"score-threshold", "classes", "resize", "no-nms"});
  arguments.forbid_with("no-nms", {"score-threshold"});
  const ExportPrecision precision = file_precision(arguments);

  const std::string shown = public_form(arguments.value("out"));
  for (const char* flag : {"checkpoint", "weights"}) {
    // The exporter sees only a copy of remote weights.
    if (is_remote(shown) && public_form(arguments.value(flag)) == shown)
      throw InputError("{}: these are the weights to export; write to another file", shown);
  }

  const Destination out(invocation.session, arguments.value("out"));
  const Json result = export_onnx(
      invocation.session, source,
      {.out = out.local(),
       .raw = arguments.has("raw"),
       .batch_size = arguments.has("batch-size") ? arguments.number("batch-size", 1) : 0,
       .nms = !arguments.has("no-nms"),
       .resizes = arguments.has("resize"),
       .precision = precision});
  out.deliver();
  invocation.console.print(fmt::format("Wrote {}\n{}{}", shown,
                                       describe_shapes("input", result["inputs"]),
                                       describe_shapes("output", result["outputs"])));
  if (const Strings left = result["preprocessing"]; !left.empty())
    invocation.console.print(fmt::format("The caller applies first: {}\n", join(left)));
} catch (...) {
  rethrow_naming("exporting", "use a smaller --input-size or --batch-size");
}

}  // namespace

Command this_command() {
  return {
      "Usage: toolkit-export --checkpoint FILE --out FILE.onnx [FLAG...]\n"
      "       toolkit-export --plugin NAME --weights FILE --out FILE.onnx [FLAG...]\n\n"
      "Writes a trained network as an ONNX graph, with its normalisation and decoding.",
      export_flags(), run};
}

}  // namespace toolkit::app
