#include <set>

#include <ATen/core/grad_mode.h>

#include "host/data/npy.hpp"
#include "host/infer/inputs.hpp"
#include "host/infer/trained.hpp"

namespace toolkit {

Json predict_raw(Session& session, const NetworkSource& source, const std::vector<fs::path>& inputs,
                 const fs::path& out) {
  const at::NoGradGuard no_grad;
  const std::vector<InputFile> files = find_inputs(
      inputs, out, [](const fs::path& path) { return path.extension() == ".npy"; },
      session.reporter());
  const TrainedNetwork trained(session, source);
  Json description = trained.description();
  std::optional<Model> model;
  std::set<fs::path> stems;
  for (const InputFile& file : files) {
    session.throw_if_stopped();
    const fs::path stem = (out / file.name).replace_extension();
    if (!stems.insert(stem).second) {
      throw InputError("{}: an earlier input has the same name; rename one", file.path.string());
    }
    const at::Tensor batch = read_npy(file.path).to(at::kFloat);
    const Json& channels = member(description, "channels");
    if (batch.dim() < 3 || batch.numel() == 0 ||
        (!channels.is_null() && channels != batch.size(1))) {
      throw InputError("{}: its shape is {}, but the network takes [batch, {}, sizes...]",
                       file.path.string(), c10::str(batch.sizes()),
                       channels.is_null() ? "channels" : to_text(channels));
    }
    // A model may be built for one size of input.
    if (const Json size = batch.sizes().slice(2).vec();
        !model || description["input_size"] != size) {
      description["input_size"] = size;
      trained.load_into(model.emplace(session, trained.recipe().at("model"), description));
    }
    const Record outputs = model->forward({{{"image", batch, TK_ROLE_IMAGE}}, {}}, {});
    fs::create_directories(stem.parent_path());
    for (size_t k = 0; k < outputs.fields.size(); ++k) {
      write_npy(fmt::format("{}.{}.npy", stem.string(), k), outputs.fields[k].tensor);
    }
  }
  return {{"predicted", files.size()}, {"failed", Json::array()}};
}

}  // namespace toolkit
