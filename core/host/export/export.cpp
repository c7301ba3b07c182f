#include "host/export/export.hpp"

#include "host/export/prediction_path.hpp"
#include "host/export/probes.hpp"
#include "host/export/translation.hpp"
#include "host/graph/shapes.hpp"
#include "host/infer/detector_choice.hpp"
#include "host/infer/prediction_options.hpp"
#include "host/ops/device.hpp"
#include "host/recipe/places.hpp"
#include "host/recipe/training_crop.hpp"
#include "host/run/calibrated.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

using Forward = std::function<Record(const Record&)>;

void require_usable_path(const fs::path& out, const NetworkSource& source) {
  if (lowercase(out.extension()) != ".onnx")
    throw InputError("{}: the name of the file to write must end in .onnx", out.string());
  if (fs::is_directory(out)) throw InputError("{}: is a folder, not a file", out.string());
  for (const fs::path& read :
       {source.checkpoint, fs::path(to_display(member(source.user, "weights")))}) {
    if (is_same_file(read, out))
      throw InputError("{}: these are the weights to export; write to another file", out.string());
  }
}

/// In a graph, a filter that only a writer applies would do nothing.
void require_options_in_codec(const Recipe& recipe, const Json& user) {
  for (const auto& [name, value] : member(user, "predict").items()) {
    if (!value.is_null() && !recipe.at("codec").contains(name))
      throw InputError("predict.{}: this network's graph has no such filter", name);
  }
}

/// Null unless the request is for int8.
std::shared_ptr<const Calibration> calibration_for(const TrainedNetwork& trained,
                                                   const ExportRequest& request) {
  if (request.precision != ExportPrecision::kInt8) return nullptr;
  if (std::shared_ptr<const Calibration> stored = stored_calibration(trained)) return stored;
  throw InputError(
      "{}: these weights have no int8 calibration; make one with toolkit-eval --precision int8, "
      "and export the checkpoint that it writes",
      trained.origin());
}

/// Where an int8 graph looks its batch size up, OpenVINO 2026.5 reads that off the first
/// convolution, and then computes that layer wrongly.
int64_t batch_size_for(const ExportRequest& request) {
  return request.batch_size == 0 && request.precision == ExportPrecision::kInt8
             ? 1
             : request.batch_size;
}

onnx::Graph graph_for(const InputForm& form, const Forward& pass, const Model& model,
                      const onnx::Arithmetic& arithmetic) {
  std::vector<Recording> recordings;
  for (const std::vector<int64_t>& shape : form.probes()) {
    recordings.push_back(record(pass, {{image_field(symbolic_tensor(shape, at::kFloat))}, {}}));
  }
  return onnx::translate(std::move(recordings), form.axis_names(), model.state(), arithmetic);
}

/// The graph for the most general form of input that the pass allows.
std::pair<onnx::Graph, InputForm> most_general_graph(Session& session, const Forward& pass,
                                                     const Model& model, int64_t batch_size,
                                                     bool resizes,
                                                     const onnx::Arithmetic& arithmetic) {
  Error last(TK_FAILED, "");
  std::string why_not_free;
  for (const InputForm& form : input_forms(model.description(), batch_size, resizes)) {
    session.throw_if_stopped();
    try {
      onnx::Graph graph = graph_for(form, pass, model, arithmetic);
      if (form.batch != batch_size)
        session.reporter().warn("the graph takes only batches of 1: {}", why_not_free);
      return {std::move(graph), form};
    } catch (const onnx::SizeDependent& error) {
      last = form.batch == 0 || form.resized_to > 0
                 ? InputError("{}", error.what())
                 : InputError("{}; export it for one size, with --input-size", error.what());
    } catch (const Error& error) {
      last = error;
    }
    if (form.batch == 0) why_not_free = last.what();
  }
  throw_error(last.status(), last.what());
}

/// What a caller needs in order to prepare inputs and to read outputs.
onnx::Metadata metadata_of(const Recipe& recipe, const Model& model, const InputForm& form,
                           const Json& preprocessing,
                           const std::optional<PredictionPath>& pipeline) {
  Json entries = model.description();
  for (const char* key : {"splits", "scoring_split", "class_weights", "backbone",
                          "backbone_aliases", "class_rows", "size_multiple", "original_recipe"})
    entries.erase(key);
  if (form.resized_to > 0 && entries.contains("input_size")) {
    entries["resized_to"] = entries["input_size"];
    entries.erase("input_size");
  }
  if (form.sizes.empty()) {
    entries["size_multiple"] = form.any_size ? 1 : form.multiple;
  } else {
    entries["input_size"] = form.sizes;
  }
  if (!training_crop(recipe).empty()) entries["training_crop"] = training_crop(recipe);
  entries["model"] = recipe.at("model");
  entries["preprocessing"] = preprocessing;
  entries["in_graph"] = pipeline ? pipeline->included() : Json::array();
  entries["codec"] = recipe.at("codec");
  entries["decoded"] = pipeline && pipeline->decodes();
  entries = hide_paths(entries);
  onnx::Metadata metadata;
  for (const auto& [key, value] : entries.items()) metadata.emplace_back(key, to_text(value));
  return metadata;
}

Json shapes_of(const std::vector<onnx::Signature>& signatures) {
  Json shapes = Json::object();
  for (const auto& [name, axes] : signatures) {
    Json& shape = shapes[name] = Json::array();
    for (const onnx::Axis& axis : axes) std::visit([&](auto& it) { shape.push_back(it); }, axis);
  }
  return shapes;
}

}  // namespace

Json export_onnx(Session& session, const NetworkSource& source, const ExportRequest& request) {
  require_usable_path(request.out, source);
  NetworkSource on_cpu = source;
  if (const Json& given = member(source.user, "device"); given.is_null() || given == "auto")
    on_cpu.user["device"] = "cpu";
  TrainedNetwork trained(session, on_cpu);
  if (!device_of(trained.recipe()).is_cpu())
    throw InputError("a network is exported on the CPU; the file then runs on any device");
  require_options_in_codec(trained.recipe(), source.user);
  const Recipe recipe = with_prediction_options(trained.recipe(), source.user, session.registry());
  Model model(session, recipe.at("model"), trained.description(), recipe.get<int64_t>("seed"));
  const std::shared_ptr<const Calibration> calibration = calibration_for(trained, request);
  trained.move_into(model);

  std::optional<PredictionPath> pipeline;
  if (!request.raw) pipeline.emplace(session, recipe, model, request);
  if (!trained.partners().empty() || (!pipeline && !trained.checkpoint().members.empty()))
    throw InputError("this ensemble makes no single graph; export each of its networks alone");
  std::deque<Model> members;
  trained.move_members_into([&]() -> Model& {
    pipeline->add_member(members.emplace_back(session, recipe.at("model"), trained.description()));
    return members.back();
  });
  if (recipe.get<bool>("eval.tta") && !recipe.at("eval.mirror_axes").empty())
    throw InputError("--tta: a graph does not mirror its input; leave it out");
  const Forward pass = [&](const Record& batch) {
    return pipeline ? (*pipeline)(batch) : model.forward(batch, {});
  };
  const Json preprocessing = pipeline ? pipeline->left_out() : Json(prediction_transforms(recipe));
  const onnx::Arithmetic arithmetic{.half = request.precision == ExportPrecision::kFloat16,
                                    .calibration = calibration.get()};
  Json summary;
  std::string bytes;
  try {
    const auto [graph, form] = most_general_graph(session, pass, model, batch_size_for(request),
                                                  pipeline && pipeline->resizes(), arithmetic);
    bytes = graph.serialize(model.info().name,
                            metadata_of(recipe, model, form, preprocessing, pipeline));
    summary = {{"inputs", shapes_of(graph.inputs())},
               {"outputs", shapes_of(graph.outputs())},
               {"preprocessing", Json::array()}};
  } catch (const Error& error) {
    throw_error(error.status(), fmt::format("cannot export {}: {}", model.label(), error.what()));
  }
  if (const Json crop = training_crop(recipe); !crop.empty()) {
    session.reporter().warn(
        "the network was trained on crops of {}; for toolkit-predict's results, run the graph on "
        "windows of that size",
        to_text(crop));
  }
  if (recipe.get<bool>("detector.train")) {
    const fs::path run = run_layout::of_checkpoint(trained.origin()).value_or("RUN");
    session.reporter().info(
        "This graph looks into one box at a time. The run's detector, which finds the boxes, is a "
        "graph of its own: toolkit-export --checkpoint {} --out detector.onnx",
        shell_word(run / kOwnDetector));
  }
  for (const Json& entry : preprocessing) summary["preprocessing"].push_back(entry["use"]);
  if (request.out.has_parent_path()) fs::create_directories(request.out.parent_path());
  write_atomically(request.out, bytes);
  return summary;
}

}  // namespace toolkit
