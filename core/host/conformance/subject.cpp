#include "host/conformance/subject.hpp"

#include <ATen/core/grad_mode.h>
#include <boost/algorithm/string/replace.hpp>

#include "host/base/yaml.hpp"
#include "host/data/label_survey.hpp"
#include "host/jobs/plan.hpp"
#include "host/weights/foreign.hpp"

namespace toolkit {
namespace {

using Creator = decltype(Subject::create);

void gather(Record& all, const std::string& label, const Record& part) {
  for (const Field& field : part.fields)
    all.fields.push_back({label + " " + field.name, field.tensor, field.role, field.batching});
  for (const auto& [key, value] : part.texts) all.texts[fmt::format("{} {}", label, key)] = value;
}

void gather(Record& all, const std::vector<Record>& parts) {
  for (size_t i = 0; i < parts.size(); ++i) gather(all, fmt::format("record {}'s", i), parts[i]);
}

Record finite(Record record) {
  for (const Field& field : record.fields) {
    if (!field.tensor.isfinite().all().item<bool>())
      throw Failure("its '{}' holds a NaN or an infinity", field.name);
  }
  return record;
}

/// `make(variant)` for each.
template <class Make>
auto for_variants(const Make& make) {
  std::vector<decltype(make(0))> all;
  all.reserve(kVariants);
  for (int64_t variant = 0; variant < kVariants; ++variant) all.push_back(make(variant));
  return all;
}

Creator for_reader(Session& session, const fs::path& path) {
  return [&session, path](const Json& entry) -> Exercise {
    return [path, reader = std::make_shared<Reader>(session, entry)](const Trial&) {
      Record all;
      gather(all, reader->read(source_at(path.c_str())));
      if (all.fields.empty()) throw InputError("{}: it reads nothing", path.string());
      if (fs::is_directory(path)) return all;
      try {
        const std::string bytes = read_bytes(path);
        gather(all, reader->read({sizeof(tk_source), path.c_str(), bytes.data(), bytes.size()}));
      } catch (const InputError&) {
        all.texts["answer to bytes"] = "refused";  // Its files cannot be packed, which is no fault.
      }
      return all;
    };
  };
}

Creator for_dataset(Session& session, const fs::path& path) {
  return [&session, path](const Json& entry) -> Exercise {
    const auto dataset = std::make_shared<Dataset>(session, entry, path, Json::object());
    return [path, dataset](const Trial& trial) {
      Record all{{}, {{"description", to_text(dataset->description())}}};
      all.texts["recognition"] = !path.empty() && dataset->recognizes(path) ? "yes" : "no";
      for (const std::string& split : dataset->splits()) {
        if (const int64_t size = dataset->size(split); size > 0)
          gather(all, split + "'s", dataset->get(split, trial.variant % size));
      }
      if (all.fields.empty()) throw InputError("{}: it finds no samples", path.string());
      return all;
    };
  };
}

Creator for_importer(Session& session, const ComponentInfo& info, const fs::path& path) {
  return [&session, &info, path](const Json& /*entry*/) -> Exercise {
    return [&session, &info, path](const Trial&) {
      Record all;
      const bool is_own_folder = !info.folder.documents.empty() && is_folder(path);
      if (info.suffix_of(path) == nullptr && !is_own_folder) {
        const Json document = parse_yaml(read_text(path), path);
        if (info.keys.empty() || !document.contains(info.keys.front()))
          throw InputError("{}: it has neither the suffix nor the keys", path.string());
        all.texts["recipe"] = to_text(Importer(session, info.name).convert(document));
        return all;
      }
      const Checkpoint weights = load_any_weights(session, path);
      all.texts["recipe"] = to_text(weights.recipe);
      for (const auto& [name, tensor] : weights.model) all.fields.push_back({name, tensor});
      return all;
    };
  };
}

Creator for_transform(Session& session, const Scene& scene, const std::string& key) {
  const bool training = scene.recipe().at(key)["when"] != "eval";
  Json earlier = scene.recipe().tree();
  bool reached = false;
  for (const auto& [name, entry] : earlier["transforms"].items()) {
    reached = reached || "transforms." + name == key;
    if (reached) entry = nullptr;
  }
  const Transforms before(session, {earlier, session.registry()}, scene.description());
  const auto inputs = for_variants([&](int64_t variant) {
    return before.apply(scene.source(variant, training), {.training = training});
  });
  return [&session, &scene, inputs, training](const Json& entry) -> Exercise {
    const auto transform = std::make_shared<Transform>(session, entry, scene.description());
    return [=](const Trial& trial) {
      StepContext step_context = trial.step_context();
      step_context.training = training;
      Record all;
      for (const Record& sample : inputs[trial.variant])
        gather(all, transform->apply(sample, step_context));
      return all;
    };
  };
}

Creator for_codec(Session& session, Scene& scene) {
  const auto samples =
      for_variants([&](int64_t variant) { return scene.samples(variant).front(); });
  const auto outputs = for_variants([&](int64_t variant) {
    Record row = scene.outputs(collate({samples[variant]}).record, /*training=*/false);
    for (Field& field : row.fields) field.tensor = field.tensor[0];
    for (const Field& field : std::vector(row.fields)) {
      if (scene.recipe().at("codec.flip_test") == true)
        row.set({field.name + ".mirrored", field.tensor});
    }
    return row;
  });
  return [&session, &scene, samples, outputs](const Json& entry) -> Exercise {
    const auto codec = std::make_shared<Codec>(session, entry, scene.description());
    return [=](const Trial& trial) {
      const Record& sample = samples[trial.variant];
      Record all;
      gather(all, "the encoded", codec->encode(sample, trial.step_context()));
      gather(all, "the decoded", codec->refine(codec->decode(sample, outputs[trial.variant])));
      return all;
    };
  };
}

Creator for_model(Session& session, const Scene& scene) {
  const auto batches = for_variants([&](int64_t variant) { return scene.batch(variant); });
  return [&session, &scene, batches](const Json& entry) -> Exercise {
    const auto model = std::make_shared<Model>(session, entry, scene.dataset_description());
    // Not at once, since the largest options ask for more memory than there is.
    return [=, once = std::make_shared<std::once_flag>()](const Trial& trial) {
      std::call_once(*once, [&] { model->state().initialize(0); });
      const at::NoGradGuard no_grad;
      const Record& batch = batches[trial.variant];
      Record all;
      const Record prepared = model->prepare(batch, trial.step_context());
      if (!trial.concurrent)
        gather(all, "training's", model->forward(prepared, trial.step_context()));
      gather(all, "prediction's", model->forward(batch, {}));
      return finite(all);
    };
  };
}

Creator for_loss(Session& session, Scene& scene) {
  const auto batches = for_variants([&](int64_t variant) { return scene.batch(variant); });
  const auto outputs = for_variants(
      [&](int64_t variant) { return scene.outputs(batches[variant], /*training=*/true); });
  return [&session, &scene, batches, outputs](const Json& entry) -> Exercise {
    const auto loss = std::make_shared<Loss>(session, entry, scene.description());
    return [=](const Trial& trial) {
      const Record& batch = batches[trial.variant];
      Record all;
      gather(all, "sum", finite(loss->sum(outputs[trial.variant], batch, trial.step_context())));
      gather(all, "count", loss->count(batch, trial.step_context()));
      gather(all, "measure", loss->measure(outputs[trial.variant], batch));
      return all;
    };
  };
}

/// Sources, each with its prediction.
auto predicted(Scene& scene) {
  return for_variants([&](int64_t variant) {
    Record source = scene.source(variant, /*training=*/false);
    source.texts["stem"] = "sample";
    return std::pair(source, scene.prediction(source));
  });
}

Creator for_filter(Session& session, Scene& scene) {
  return [&session, &scene, pairs = predicted(scene)](const Json& entry) -> Exercise {
    // A filter may keep state, so each use gets its own. This one shows that it takes the options.
    const Filter unused(session, entry, scene.description());
    return [&session, &scene, pairs, entry](const Trial& trial) {
      const auto& [source, prediction] = pairs[trial.variant];
      return Filter(session, entry, scene.description()).apply(source, prediction);
    };
  };
}

Creator for_metric(Session& session, Scene& scene) {
  return [&session, &scene, pairs = predicted(scene)](const Json& entry) -> Exercise {
    const auto metric = std::make_shared<Metric>(session, entry, scene.description());
    return [=](const Trial& trial) {
      Record tally = metric->tally(pairs[trial.variant].first, pairs[trial.variant].second);
      if (trial.concurrent) return tally;
      const std::vector<Record> tallies{tally,
                                        metric->tally(pairs.back().first, pairs.back().second)};
      tally.texts["summary"] = to_text(metric->summarize(tallies));
      tally.texts["score of a sample"] = to_text(metric->score_sample(tallies.front()));
      tally.texts["review"] = to_text(metric->review(tallies));
      return tally;
    };
  };
}

Creator for_writer(Session& session, Scene& scene) {
  return [&session, &scene, pairs = predicted(scene)](const Json& entry) -> Exercise {
    // A writer is finished by one use, so this one only shows that it takes the options.
    const TemporaryFolder spare;
    const Writer unused(session, entry, scene.description(), spare.path());
    return [&session, &scene, pairs, entry](const Trial& trial) {
      const TemporaryFolder folder;
      Writer writer(session, entry, scene.description(), folder.path());
      writer.write(pairs[trial.variant].first, pairs[trial.variant].second);
      writer.finish();
      Record all;
      for (const fs::path& file : fs::recursive_directory_iterator(folder.path())) {
        if (fs::is_regular_file(file))
          all.texts["file " + file.lexically_relative(folder.path()).string()] =
              boost::replace_all_copy(read_bytes(file), folder.path().string(), "");
      }
      return all;
    };
  };
}

Creator for_planner(Session& session, const Scene& scene) {
  const Recipe& recipe = scene.recipe();
  const Subset train = whole_split(scene.dataset(), recipe.text("data.train_split"));
  Json situation = planning_situation(session, recipe, scene.dataset(), Json::object());
  situation.update({{"samples", train.size()}, {"validation_samples", 1}});
  return [&session, situation, samples = survey_labels(session, scene.dataset(), train, 1)](
             const Json& entry) -> Exercise {
    return [=, &session, planner = std::make_shared<Planner>(session, entry["use"])](const Trial&) {
      const Json plan = planner->plan(situation, samples);
      if (plan.empty()) throw InputError("it has no plan for this data");
      try {
        const Recipe planned = Recipe::for_plugin(
            plan["plugin"], under_users_keys(plan, Json::object()).keys, session.registry());
      } catch (const InputError& error) {
        throw Failure("its plan is no valid recipe: {}", error.what());
      }
      return Record{{}, {{"plan", to_text(plan)}}};
    };
  };
}

bool same_bits(const at::Tensor& first, const at::Tensor& second) {
  return first.sizes() == second.sizes() && first.scalar_type() == second.scalar_type() &&
         bytes_of(first.contiguous()) == bytes_of(second.contiguous());
}

}  // namespace

Subject subject_on_path(Session& session, const ComponentInfo& component, const Json& entry,
                        const fs::path& path) {
  const std::string setting = path.empty() ? "on its own data" : "on " + path.string();
  if (component.kind == "reader") return {entry, for_reader(session, path), setting};
  if (component.kind == "dataset") return {entry, for_dataset(session, path), setting};
  return {entry, for_importer(session, component, path), setting};
}

Subject subject_in_recipe(Session& session, const ComponentInfo& component, const Recipe& recipe,
                          const std::string& key) {
  const std::string data = recipe.text("data.path");
  Subject subject{key.empty() ? Json{{"use", component.name}} : recipe.at(key),
                  {},
                  fmt::format("in the recipe of {}, on {}", recipe.text("plugin"),
                              data.empty() ? "its own data" : data),
                  std::make_shared<Scene>(session, recipe)};
  Scene& scene = *subject.scene;
  if (component.kind == "transform") subject.create = for_transform(session, scene, key);
  if (component.kind == "codec") subject.create = for_codec(session, scene);
  if (component.kind == "model") subject.create = for_model(session, scene);
  if (component.kind == "loss") subject.create = for_loss(session, scene);
  if (component.kind == "filter") subject.create = for_filter(session, scene);
  if (component.kind == "metric") subject.create = for_metric(session, scene);
  if (component.kind == "writer") subject.create = for_writer(session, scene);
  if (component.kind == "planner") subject.create = for_planner(session, scene);
  return subject;
}

std::string difference(const Record& first, const Record& second) {
  if (first.fields.size() != second.fields.size()) return "the number of fields";
  for (size_t i = 0; i < first.fields.size(); ++i) {
    const Field& field = first.fields[i];
    if (field.name != second.fields[i].name || !same_bits(field.tensor, second.fields[i].tensor))
      return field.name;
  }
  for (const auto& [key, value] : first.texts) {
    if (second.text(key) != value) return "the " + key;
  }
  return first.texts.size() == second.texts.size() ? "" : "the number of texts";
}

}  // namespace toolkit
