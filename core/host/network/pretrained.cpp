#include "host/network/pretrained.hpp"

#include "host/manifest/registry.hpp"
#include "host/network/class_rows.hpp"
#include "host/network/load.hpp"
#include "host/network/patch_grid.hpp"
#include "host/storage/hub.hpp"
#include "host/weights/foreign.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

fs::path backbone_file(Session& session, const std::string& source, Json* origin) {
  if (!source.starts_with("hf:")) {
    if (const fs::path file = run_layout::fetch_weights(session, source); fs::exists(file))
      return file;
    throw InputError("{}: no such file; --backbone takes FILE, hf:ID or none", source);
  }
  try {
    const HubFile weights =
        fetch_from_hub(session, session.registry(), source.substr(3), read_safetensors);
    session.reporter().info(
        "{} is at {}, with the SHA-256 {}", source,
        weights.revision.empty() ? "an unknown revision" : "revision " + weights.revision,
        weights.sha256);
    if (origin != nullptr)
      *origin = {{"source", source}, {"revision", weights.revision}, {"sha256", weights.sha256}};
    return weights.path;
  } catch (const Cancelled&) {
    throw;
  } catch (...) {
    throw InputError(
        "cannot get the backbone's weights, {}: {}; pass --backbone FILE, or --backbone none to "
        "start from random weights",
        source, current_error().what());
  }
}

void load_backbone(Session& session, const std::string& source, Model& model, Json* origin) {
  const Json& aliases = member(model.description(), "backbone_aliases");
  Checkpoint file = load_any_weights(session, backbone_file(session, source, origin));
  for (const auto& [name, tensor] : std::exchange(file.model, {})) {
    const size_t dot = std::min(name.rfind('.'), name.size());
    const Json& layer = member(aliases, name.substr(0, dot));
    file.model[layer.is_string() ? to_display(layer) + name.substr(dot) : name] = tensor;
  }
  resample_patch_grid(file, model, Coverage::kBackbone, session.reporter());
  adapt_input_channels(file.model, model, Coverage::kBackbone, session.reporter());
  load_weights(model.state(), file.model, Coverage::kBackbone, source, session.reporter());
}

/// The names of the model's tensors that train.skip_weights stands for.
Strings names_to_skip(const Recipe& recipe, const ModelState& state) {
  Strings names;
  for (const std::string& pattern : recipe.get<Strings>("train.skip_weights")) {
    const size_t before = names.size();
    for (const Slot& slot : state.slots()) {
      if (is_named_by(slot, pattern)) names.push_back(slot.name);
    }
    if (names.size() == before) {
      throw InputError("train.skip_weights: '{}' matches none of the model's tensors, such as {}",
                       pattern, state.slots().empty() ? "(it has none)" : state.slots()[0].name);
    }
  }
  return names;
}

/// The plugin's own flag for leaving its head out, if it has one.
std::string way_to_skip(const Recipe& recipe, const Registry& registry) {
  for (const Alias& alias : registry.plugin(recipe.text("plugin")).manifest.aliases) {
    for (const auto& [value, keys] : alias.values.items()) {
      if (!member(keys, "train.skip_weights").empty())
        return fmt::format("--{} {}", alias.flag, value);
    }
  }
  return "--set train.skip_weights=SCOPE";
}

/// The first of the model's tensors, the skipped ones apart, that the file has in another shape.
const Slot* first_misfit(const Model& model, const Checkpoint& file, const Strings& skipped) {
  for (const Slot& slot : model.state().slots()) {
    const auto found = file.model.find(slot.name);
    if (found != file.model.end() && found->second.sizes() != slot.shape &&
        std::ranges::count(skipped, slot.name) == 0)
      return &slot;
  }
  return nullptr;
}

/// Gives the file the model's classes and joints, as far as it can, and says where it cannot. With
/// train.strict_weights, throws if a tensor has another shape.
void fit_to_model(Session& session, const Recipe& recipe, const Model& model, Checkpoint& file,
                  const Strings& skipped, const std::string& origin) {
  const std::string counts = class_count_mismatch(file, model.description());
  if (const Slot* misfit = first_misfit(model, file, skipped);
      misfit != nullptr && recipe.get<bool>("train.strict_weights")) {
    throw InputError(
        "{}: {}; to start the layers that differ afresh, add {}", origin,
        counts.empty()
            ? c10::str(misfit->name, " is ", file.model.at(misfit->name).sizes(),
                       " in the file and ", at::IntArrayRef(misfit->shape), " in the model")
            : counts,
        way_to_skip(recipe, session.registry()));
  }
  match_rows_by_name(session, recipe, model, skipped, file, origin);
  if (!counts.empty() && first_misfit(model, file, skipped) != nullptr) {
    session.reporter().warn(
        "{}: {}, so the tensors that depend on that start afresh; to choose which do, add {}",
        origin, counts, way_to_skip(recipe, session.registry()));
  }
}

/// The same tensors mean something else under other options of the model or the codec.
void warn_of_other_options(Session& session, const Recipe& recipe, const Json& trained,
                           const std::string& origin) {
  const Json& described =
      session.registry().component("model", recipe.text("model.use")).description;
  const Strings free =
      described.contains("free_options") ? described["free_options"].get<Strings>() : Strings();
  Strings former;
  for (const char* section : {"model", "codec"}) {
    const Json& then = member(trained, section);
    const Json& now = recipe.at(section);
    if (member(then, "use") != member(now, "use")) continue;
    for (const auto& [option, value] : then.items()) {
      if (member(now, option) != value && option != "trained_size" &&
          !is_within(option, prediction_option_names()) &&
          !is_within(fmt::format("{}.{}", section, option), free))
        former.push_back(fmt::format("{}.{}={}", section, option, to_display(value)));
    }
  }
  if (!former.empty())
    session.reporter().warn("{} goes with {}, which this run sets otherwise", origin, join(former));
}

Tensors load_whole_network(Session& session, const Recipe& recipe, Model& model) {
  const std::string origin =
      run_layout::weights_at(run_layout::fetch_weights(session, recipe.text("weights")));
  Checkpoint file = load_any_weights(session, origin);
  resample_patch_grid(file, model, Coverage::kPartial, session.reporter());
  adapt_input_channels(file.model, model, Coverage::kPartial, session.reporter());
  const Strings skipped = names_to_skip(recipe, model.state());
  fit_to_model(session, recipe, model, file, skipped, origin);
  const Strings taken = load_weights(model.state(), file.model, Coverage::kPartial, origin,
                                     session.reporter(), skipped)
                            .taken;
  warn_of_other_options(session, recipe, file.recipe, origin);

  Tensors training;
  if (recipe.get<int64_t>("train.epochs_done") == 0) return training;
  for (const auto& [name, tensor] : file.training) {
    if (std::ranges::count(taken, name.substr(name.rfind('/') + 1)) != 0) training[name] = tensor;
  }
  return training;
}

}  // namespace

Recipe with_backbone_norm_chosen(const Recipe& recipe, int64_t samples, const Registry& registry) {
  // Below this, a rare colour is too rare to give its channels any variance, and statistics from
  // the set amplify it a hundredfold.
  constexpr int64_t kSmallSet = 1000;
  if (recipe.at("train.backbone_norm") != "auto") return recipe;
  const bool pretrained = recipe.text("backbone") != "none" || !recipe.text("weights").empty();
  Json tree = recipe.tree();
  tree["train"]["backbone_norm"] = pretrained && samples < kSmallSet ? "freeze" : "train";
  return {tree, registry};
}

Strings frozen_patterns(const Recipe& recipe, const ModelState& state) {
  constexpr std::string_view kStatistic = ".running_mean";
  Strings patterns = recipe.get<Strings>("train.freeze");
  if (recipe.at("train.backbone_norm") != "freeze") return patterns;
  for (const Slot& slot : state.slots()) {
    if (slot.backbone_name && slot.name.ends_with(kStatistic))
      patterns.push_back(slot.name.substr(0, slot.name.size() - kStatistic.size()));
  }
  return patterns;
}

Tensors load_pretrained(Session& session, const Recipe& recipe, Model& model, Json* origin) {
  std::string backbone = recipe.text("backbone");
  if (backbone == "auto") backbone = model.description().value("backbone", "none");
  if (backbone != "none") load_backbone(session, backbone, model, origin);
  if (!recipe.text("weights").empty()) return load_whole_network(session, recipe, model);
  if (backbone == "none") session.reporter().info("Starting from random weights");
  return {};
}

}  // namespace toolkit
