#include <set>

#include <ATen/core/grad_mode.h>

#include "host/data/collate.hpp"
#include "host/data/npy.hpp"
#include "host/graph/predictor.hpp"
#include "host/infer/inputs.hpp"
#include "host/infer/trained.hpp"
#include "host/infer/windows.hpp"

namespace toolkit {
namespace {

Record raw_outputs(const Model& model, const Recipe& recipe, const at::Tensor& batch) {
  const Predictor predictor(model, /*replays=*/false);
  const auto as_image = [](const at::Tensor& tensor) {
    return Record{{{"image", tensor, TK_ROLE_IMAGE, TK_BATCH_STACK}}, {}};
  };
  if (recipe.at("eval.window").empty()) return predictor.forward(as_image(batch));

  const WindowPolicy policy(recipe, model.description());
  const auto forward = [&](const Record& window, int64_t /*index*/, int64_t /*count*/) {
    Record outputs = predictor.forward(collate({window}).record);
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

}  // namespace

Json predict_raw(Session& session, const NetworkSource& source, const std::vector<fs::path>& inputs,
                 const fs::path& out) {
  const at::NoGradGuard no_grad;
  const std::vector<InputFile> files = find_inputs(
      inputs, out,
      [](const fs::path& path) { return path.extension() == ".npy" ? Use::kAlone : Use::kNone; },
      session.reporter());
  const TrainedNetwork trained(session, source);
  Json description = trained.description();
  std::optional<Model> model;
  std::set<fs::path> stems;
  Strings failures;
  for (const InputFile& file : files) {
    session.throw_if_stopped();
    const fs::path stem = (out / file.name).replace_extension();
    if (!stems.insert(stem).second) {
      throw InputError("{}: an earlier input has the same name; rename one", file.path.string());
    }
    at::Tensor batch;
    try {
      batch = read_batch(file.path, member(description, "channels"));
    } catch (const InputError& error) {
      failures.emplace_back(error.what());
      continue;
    }
    // A model may be built for one size of input.
    if (const Json size = batch.sizes().slice(2).vec();
        !model || description["input_size"] != size) {
      description["input_size"] = size;
      model.emplace(session, trained.recipe().at("model"), description);
      TrainedNetwork(trained).move_into(*model);
    }
    const Record outputs = raw_outputs(*model, trained.recipe(), batch);
    fs::create_directories(stem.parent_path());
    for (size_t k = 0; k < outputs.fields.size(); ++k) {
      write_npy(fmt::format("{}.{}.npy", stem.string(), k), outputs.fields[k].tensor);
    }
  }
  return {{"predicted", files.size() - failures.size()}, {"failed", failures}};
}

}  // namespace toolkit
