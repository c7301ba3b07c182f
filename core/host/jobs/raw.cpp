#include <set>

#include <ATen/core/grad_mode.h>

#include "host/graph/predictor.hpp"
#include "host/infer/inputs.hpp"
#include "host/infer/low_precision.hpp"
#include "host/infer/windows.hpp"
#include "host/jobs/jobs.hpp"
#include "host/ops/device.hpp"
#include "host/record/collate.hpp"
#include "host/record/npy.hpp"
#include "host/results/result_folder.hpp"

namespace toolkit {
namespace {

Record raw_outputs(const Model& model, const TrainedNetwork& trained, const at::Tensor& batch) {
  const Recipe& recipe = trained.recipe();
  PredictorOptions options{.replays = false};
  if (asks_for_low_precision(recipe)) options = PredictorOptions::from(recipe);
  options.calibration = trained.calibration();
  const Predictor predictor(model, options);
  const auto pass = [&](const Record& inputs) {
    if (options.replays && model.state().device().is_cpu()) require_recorded(predictor, inputs);
    return predictor.forward(inputs);
  };
  const auto as_image = [](const at::Tensor& tensor) { return Record{{image_field(tensor)}, {}}; };
  if (recipe.at("eval.window").empty()) return to_device(pass(as_image(batch)), at::kCPU);

  const WindowPolicy policy(recipe, model.description());
  const auto forward = [&](const Record& window, int64_t /*index*/, int64_t /*count*/) {
    Record outputs = pass(collate({window}).record);
    for (Field& field : outputs.fields)
      field = {field.name, field.tensor[0], field.role, TK_BATCH_STACK};
    return outputs;
  };
  std::vector<Record> rows;
  for (const at::Tensor& row : batch.unbind()) {
    rows.push_back(slide_windows(as_image(row), {.window = policy.window_for(as_image(row)),
                                                 .overlap = policy.overlap(),
                                                 .forward = forward,
                                                 .decode = std::identity()}));
  }
  return collate(rows).record;
}

at::Tensor read_batch(const fs::path& file, const Json& channels) {
  at::Tensor batch = read_npy(file).to(at::kFloat);
  if (batch.dim() >= 3 && batch.numel() > 0 && (channels.is_null() || channels == batch.size(1)))
    return batch;
  throw InputError("{}: its shape is {}, but the network takes [batch, {}, sizes...]",
                   file.string(), c10::str(batch.sizes()),
                   channels.is_null() ? "channels" : to_text(channels));
}

std::string raw_stem(const InputFile& file) { return fs::path(file.name).replace_extension(); }

}  // namespace

Json predict_raw(Session& session, const NetworkSource& source, const std::vector<fs::path>& inputs,
                 const OutputRequest& output) {
  const at::NoGradGuard no_grad;
  Guard guard(session, {output.folder, output.address});
  const std::vector<InputFile> files = find_inputs(
      inputs, guard,
      [](const fs::path& path) { return path.extension() == ".npy" ? Use::kAlone : Use::kNone; },
      session.reporter());
  std::set<std::string> stems;
  for (const InputFile& file : files) {
    if (!stems.insert(raw_stem(file)).second)
      throw InputError("{}: an earlier input has the same name; rename one", file.path.string());
  }
  TrainedNetwork trained(session, source);
  if (!trained.partners().empty() || !trained.checkpoint().members.empty())
    throw InputError("--raw runs one network, and this is an ensemble; name one of its members");
  prepare_precision(session, trained);
  guard.protect_file(trained.origin());
  ResultFolder folder(session, std::move(guard));
  const fs::path stage = folder.add_stage();

  Json description = trained.description();
  std::optional<Model> model;
  const auto outputs_for = [&](const at::Tensor& batch) {
    // A model may be built for one size of input.
    if (const Json size = batch.sizes().slice(2).vec();
        !model || description["input_size"] != size) {
      description["input_size"] = size;
      model.emplace(session, trained.recipe().at("model"), description);
      TrainedNetwork(trained).move_into(*model);
    }
    return raw_outputs(*model, trained, batch);
  };
  Strings failures;
  const auto predict_file = [&](const InputFile& file) {
    const std::string stem = raw_stem(file);
    at::Tensor batch;
    try {
      batch = read_batch(file.path, member(description, "channels"));
      const Record outputs = outputs_for(batch);
      fs::create_directories((stage / stem).parent_path());
      for (size_t k = 0; k < outputs.fields.size(); ++k)
        write_npy(stage / fmt::format("{}.{}.npy", stem, k), outputs.fields[k].tensor);
    } catch (...) {
      const Error error = current_error();
      if (batch.defined()) folder.abandon_source(stem);
      if (is_out_of_memory(error)) {
        model.reset();
        failures.push_back(
            fmt::format("{}: out of memory while predicting for it; make its batch smaller, or "
                        "use a smaller --window",
                        file.path.string()));
      } else if (!batch.defined() && error.status() == TK_BAD_INPUT) {
        failures.emplace_back(error.what());
      } else {
        throw;
      }
      return;
    }
    folder.finish_source(stem, file.path);
  };
  folder.keep_on_failure(
      [&] {
        for (const InputFile& file : files) {
          session.throw_if_stopped();
          predict_file(file);
        }
      },
      [] {});
  folder.commit();
  return {{"predicted", files.size() - failures.size()}, {"failed", failures}};
}

}  // namespace toolkit
