#include "common/settings.hpp"

#include "host/base/address.hpp"
#include "host/base/yaml.hpp"
#include "host/infer/detector_choice.hpp"
#include "host/manifest/registry.hpp"
#include "host/recipe/migration.hpp"
#include "host/recipe/places.hpp"
#include "host/run/trained.hpp"
#include "host/storage/hub.hpp"
#include "host/weights/foreign.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit::app {
namespace {

/// Leaves no credentials in the recipe, and lets shards without a source be the data.
Json with_public_places(Json user) {
  for (const std::string& key : keys_with(Trait::kAddress)) {
    const Json::json_pointer pointer = pointer_to(key);
    if (user.contains(pointer) && user[pointer].is_string())
      user[pointer] = public_form(user[pointer]);
  }
  const Json& data = member(user, "data");
  if (member(data, "shards").is_string() && member(data, "path").is_null()) {
    const Json shards = std::exchange(user["data"]["shards"], nullptr);
    user["data"]["path"] = shards;
  }
  return user;
}

/// The file's keys, which `typed` is to be laid over, as far as a file may choose places.
Json trusted_config(Session& session, const Arguments& arguments, const Json& typed) {
  const Json file = config_file(session, arguments);
  const std::string origin = arguments.value(arguments.has("config") ? "config" : "cfg");
  const bool is_stored = file.contains("version");
  if (is_stored) require_own_data(file, typed, origin);
  for (const std::string& key : keys_with(Trait::kAddress)) {
    if ((is_stored || key == "out") && member(file, key).is_string() && !typed.contains(key))
      require_given(key, file[key], origin, "--" + key);
  }
  if (is_stored && !member(typed, "detector").contains("source")) {
    require_given("detector.source", to_display(member(member(file, "detector"), "source")), origin,
                  "--detector");
  }
  Json trusted = without_foreign_caches(
      file, typed, is_stored ? RecipeSource::kStored : RecipeSource::kHandWritten);
  if (member(member(trusted, "data"), "shards") != member(member(file, "data"), "shards") &&
      !member(typed, "data").contains("shards")) {
    session.reporter().info("The data.shards of {} is not used; to pack the data, add --shards DIR",
                            origin);
  }
  return trusted;
}

/// The address of the detector that was trained with a remote network, or "".
std::string remote_detector(Session& session, const std::string& place, const fs::path& fetched) {
  if (!is_remote(place) || place.starts_with(kHubPrefix) || fetched.extension() != ".safetensors" ||
      member(member(load_any_weights(session, fetched).recipe, "detector"), "train") != true)
    return "";
  Address run(place);
  if (fs::path(run.filename()).extension() == ".safetensors") run = run.parent();
  if (run.filename() == run_layout::kCheckpoints) run = run.parent();
  return (run / kOwnDetector).text();
}

}  // namespace

Flags recipe_flags() {
  return {{"config", "FILE", "a YAML file of recipe keys"},
          {"cfg", "FILE", "another program's configuration, as it is; it names the plugin too"},
          {"set", "KEY=VALUE", "set one recipe key; may be repeated"}};
}

Flags dataset_flags() {
  return {{"dataset", "NAME", "the data's format, if it is not to be detected", "dataset.use"},
          {"skip-bad", "", "leave out faulty samples and objects instead of stopping",
           "data.skip_bad", "true"}};
}

Flag detector_flag() {
  return {
      "detector", "FILE|hf:ID",
      "for poses: a detector's checkpoint, a JSON file of boxes, auto, or none for whole images",
      "detector.source"};
}

Flag like_flag() {
  return {"like", "NAME", "make another program's plan instead of our own", "like"};
}

Flag save_flag() { return {"save", "FORMAT,...", "also write the results in these formats"}; }

Strings formats_of(const Arguments& arguments, const Registry& registry) {
  Strings formats;
  for (const std::string& word : split(join(arguments.values("save")), ',')) {
    const std::string& name = registry.component("writer", lowercase(word)).name;
    if (std::ranges::count(formats, name) == 0) formats.push_back(name);
  }
  return formats;
}

Flag budget_flag() {
  return {"budget", "30m", "fit the whole schedule into that time (s, m, h or d)"};
}

std::optional<double> duration_of(const Arguments& arguments, const std::string& flag) {
  if (!arguments.has(flag)) return std::nullopt;
  if (const std::optional<double> seconds = parse_duration(arguments.value(flag))) return seconds;
  throw InputError("--{} must be like 90s, 30m or 1h30m, not '{}'", flag, arguments.value(flag));
}

std::optional<double> budget_of(const Arguments& arguments) {
  const std::optional<double> seconds = duration_of(arguments, "budget");
  // A bare 30 is more likely to mean minutes than the seconds that it would be.
  if (seconds && (*seconds <= 0 || parse_float(arguments.value("budget"))))
    throw InputError("--budget needs a time with its unit, like 90s, 30m or 1h30m, not '{}'",
                     arguments.value("budget"));
  return seconds;
}

Flags compute_flags() {
  return {{"workers", "N", "threads that load data", "workers"},
          {"threads", "N", "threads of each tensor operation (default: one a core)", "threads"},
          {"device", "NAME", "cpu, cuda or cuda:N; by default a GPU if there is one", "device"}};
}

Flags network_flags() {
  return {{"checkpoint", "FILE|hf:ID",
           "a checkpoint, a run's folder, another program's or a Hugging Face model; several make "
           "an ensemble"},
          {"plugin", "NAME", "the plugin whose network --weights are for, or that carries its own"},
          {"weights", "FILE", "with --plugin: a safetensors or PyTorch file", "weights"},
          {"ema", "", "take the checkpoint's moving average of the weights"},
          {"batch-size", "N", "samples in each forward pass", "eval.batch_size"},
          {"precision", "NAME", "fp32, bf16, fp16 or int8; auto is fp32 on a CPU and fp16 on a GPU",
           "eval.precision"},
          {"window", "N[,N,N]", "predict by sliding windows of this size", "eval.window"},
          {"overlap", "X", "the share by which windows overlap", "eval.overlap"},
          {"tta", "", "also predict for mirror images, and average", "eval.tta", "true"},
          {"largest-component", "", "keep only the largest connected part of each class in a mask",
           "filters.largest_component.use", "largest_component"},
          {"tile", "SIZE", "also find objects in tiles of this many pixels; 0 turns that off",
           "filters.merge_tiles.tile_size"},
          {"track", "", "follow objects through a video, or a folder of its frames",
           "filters.byte_track.use", "byte_track"},
          detector_flag()};
}

Flags alias_flags(const std::vector<Alias>& aliases, const Flags& own) {
  Flags flags;
  for (const Alias& alias : aliases) {
    if (std::ranges::count(own, alias.flag, &Flag::name) != 0) {
      throw InputError("the plugin declares an alias --{}, which is a flag already", alias.flag);
    }
    flags.push_back({alias.flag, alias.is_switch ? "" : "VALUE", alias.help});
  }
  return flags;
}

Json config_file(Session& session, const Arguments& arguments) {
  Json imported =
      arguments.has("cfg") ? import_config(session, arguments.value("cfg")) : Json::object();
  if (arguments.has("plugin") &&
      imported.value("plugin", arguments.value("plugin")) != arguments.value("plugin")) {
    throw InputError("{} is for the plugin {}; leave out --plugin", arguments.value("cfg"),
                     to_display(imported["plugin"]));
  }
  if (!arguments.has("config")) return imported;
  const std::string path = arguments.value("config");
  Json tree = parse_yaml(read_text(path), path);
  if (tree.is_null()) return imported;
  if (!tree.is_object())
    throw InputError("{}: a recipe must be a map of keys, as --print-config shows", path);
  return overlay(imported, migrate_config(tree, path));
}

Json user_recipe(Session& session, const Arguments& arguments, const Flags& flags,
                 const std::vector<Alias>& aliases, std::vector<Setting> settings) {
  for (const Flag& flag : flags) {
    if (flag.key.empty() || !arguments.has(flag.name)) continue;
    const std::string value = arguments.value(flag.name);
    const std::string origin(trim(fmt::format("--{} {}", flag.name, value)));
    settings.push_back({flag.key, flag.value.empty() ? flag.fixed : value, origin});
  }
  for (const Alias& alias : aliases) {
    if (!arguments.has(alias.flag)) continue;
    std::ranges::move(alias.translate(arguments.value(alias.flag)), std::back_inserter(settings));
  }
  for (const std::string& text : arguments.values("set")) settings.push_back(parse_setting(text));
  const Json typed = to_tree(settings);
  if (typed.contains("version"))
    throw InputError("version is no setting; it marks a stored recipe");
  remember_places(with_public_places(typed));
  return with_public_places(overlay(trusted_config(session, arguments, typed), typed));
}

std::vector<Alias> plugin_aliases(const Invocation& invocation) {
  const Arguments arguments = invocation.peek();
  std::string plugin = arguments.value("plugin");
  if (arguments.has("cfg")) plugin = config_file(invocation.session, arguments).value("plugin", "");
  try {
    invocation.parse();
  } catch (const InputError&) {
    // Only now is it worth reading the checkpoint for its plugin's flags.
    if (plugin.empty() && arguments.has("checkpoint")) {
      const fs::path file =
          run_layout::fetch_weights(invocation.session, arguments.values("checkpoint").front());
      plugin = plugin_of_checkpoint(invocation.session, file);
    }
  }
  return plugin.empty() ? std::vector<Alias>()
                        : invocation.session.registry().plugin(plugin).manifest.aliases;
}

Arguments parse_with_aliases(const Invocation& invocation, const std::vector<Alias>& aliases) {
  return {invocation.words, invocation.flags + alias_flags(aliases, invocation.flags),
          Arguments::Unknown::kRefuse};
}

Strings further_checkpoints(const Invocation& invocation, const Arguments& arguments) {
  Strings further;
  if (!arguments.has("checkpoint")) return further;
  const auto after = std::ranges::find(invocation.words, arguments.values("checkpoint").front());
  if (after == invocation.words.end()) return further;
  for (const std::string& word : std::span(after + 1, invocation.words.end())) {
    if (!is_trained_network(invocation.session.registry(), word)) break;
    further.push_back(word);
  }
  return further;
}

NetworkSource network_source(const Invocation& invocation, const Arguments& arguments,
                             const Strings& further) {
  Json user =
      user_recipe(invocation.session, arguments, invocation.flags, plugin_aliases(invocation));
  Strings places = arguments.values("checkpoint");
  places.insert(places.end(), further.begin(), further.end());
  std::vector<fs::path> others;
  for (const std::string& place : places) {
    const fs::path fetched = run_layout::fetch_weights(invocation.session, place);
    if (std::ranges::count(others, fetched) == 0) others.push_back(fetched);
  }
  const fs::path checkpoint = others.empty() ? fs::path() : others.front();
  std::erase(others, checkpoint);
  if (!checkpoint.empty() && !member(user, "detector").contains("source")) {
    const std::string detector = remote_detector(invocation.session, places.front(), checkpoint);
    if (!detector.empty()) user["detector"]["source"] = detector;
  }
  if (checkpoint.empty() && member(user, "weights").is_string())
    user["weights"] = run_layout::fetch_weights(invocation.session, user["weights"]);
  if (arguments.has("cfg")) {
    // The programs that have such files call bare weights a checkpoint.
    if (arguments.has("checkpoint")) user["weights"] = checkpoint;
    if (!others.empty()) throw InputError("--cfg takes one file of weights");
    if (!member(user, "weights").is_string()) throw InputError("--cfg needs --weights FILE");
    return {"", user["plugin"], user, arguments.has("ema")};
  }
  const bool partly_bare = arguments.has("plugin") || arguments.has("weights");
  if (arguments.has("checkpoint") ? partly_bare : !arguments.has("plugin"))
    throw InputError("give either --checkpoint FILE, or both --plugin NAME and --weights FILE");
  const Strings formats = formats_of(arguments, invocation.session.registry());
  return {.checkpoint = checkpoint,
          .plugin = arguments.value("plugin"),
          .user = std::move(user),
          .averaged = arguments.has("ema"),
          .others = others,
          .probabilities = std::ranges::count(formats, "probabilities") != 0};
}

}  // namespace toolkit::app
