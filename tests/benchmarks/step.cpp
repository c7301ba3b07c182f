// Times a plugin's training step, forward pass or loader, as the commands run them.
#include <iostream>

#include "common/command.hpp"
#include "common/settings.hpp"
#include "host/graph/calibration.hpp"
#include "host/graph/predictor.hpp"
#include "host/manifest/registry.hpp"
#include "host/network/pretrained.hpp"
#include "host/ops/ordered.hpp"
#include "host/pack/open_dataset.hpp"
#include "host/train/data_loader.hpp"
#include "host/train/profiler.hpp"
#include "host/train/schedule.hpp"
#include "host/train/training_step.hpp"
#include "host/weights/checkpoint.hpp"

namespace toolkit::app {
namespace {

Flags step_flags() {
  return Flags{{"plugin", "NAME", "the model plugin"},
               {"time", "train|predict|load", "what a step is (default: train)"},
               {"data", "PATH", "the dataset; without it, the plugin's synthetic one", "data.path"},
               {"batch-size", "N", "samples in each step", "train.batch_size"},
               {"steps", "N", "how many to take; without it, as many as each line of stdin says"},
               {"save", "DIR", "first write weights.safetensors and batch.safetensors there"},
               {"trace", "FILE", "write the steps' operations there, for a trace viewer"},
               {"gradients", "FILE", "first write a batch's outputs, loss terms and gradients"}} +
         recipe_flags() + compute_flags();
}

/// The plugin's full-size recipe. Of its small-run defaults, only the dataset is taken.
Recipe full_recipe(const Invocation& invocation, const Arguments& arguments) {
  if (!arguments.has("plugin")) throw InputError("choose a model with --plugin NAME");
  const Registry& registry = invocation.session.registry();
  const Manifest& manifest = registry.plugin(arguments.value("plugin")).manifest;
  Json tree = manifest.recipe;
  tree["plugin"] = manifest.name;
  tree["device"] = "cpu";
  if (!arguments.has("data")) tree["dataset"] = member(manifest.demo, "dataset");
  tree = overlay(tree, user_recipe(invocation.session, arguments, invocation.flags));
  return with_dataset(invocation.session, claim_compute({tree, registry}, registry));
}

/// The dataset's, but a synthetic one has too few classes, so the model's own take their place.
Json full_description(const Session& session, const Recipe& recipe, const Dataset& dataset) {
  Json description = dataset.description();
  const Json& own = session.registry().component("model", recipe.text("model.use")).description;
  if (recipe.text("data.path").empty() && member(own, "classes").size() > 1)
    description["classes"] = own["classes"];
  return description;
}

const Network& placed(Network& network, const Recipe& recipe) {
  const at::Device device = device_of(recipe);
  if (!device.is_cpu() && recipe.get<bool>("deterministic")) use_ordered_kernels();
  network.model().state().place_on(device);
  return network;
}

class Work {
 public:
  Work(Session& session, const Recipe& recipe)
      : session_(session),
        recipe_(recipe),
        dataset_(open_dataset(session, recipe)),
        subset_(whole_split(*dataset_, recipe.text("data.train_split"))),
        description_(full_description(session, recipe, *dataset_)),
        network_(session, recipe, description_),
        feed_(session, recipe, *dataset_, subset_, placed(network_, recipe)),
        lr_(Schedule::from(recipe, feed_.steps_per_epoch()).rate(0)) {
    report_problems(session, recipe.get<bool>("data.skip_bad"));
    state().freeze(recipe.get<Strings>("train.freeze"));
    state().initialize(recipe.get<int64_t>("seed"));
    if (!recipe.text("weights").empty()) load_pretrained(session, recipe, network_.model());
    feed_.start(0);
    batches_ = feed_.next();
    feed_.stop();
  }

  Json summary() {
    return {{"parameters", state().parameter_count()},
            {"threads", recipe_.at("threads")},
            {"samples", batches_.at(0).size()}};
  }

  void save(const fs::path& folder) {
    fs::create_directories(folder);
    save_checkpoint(folder / "weights.safetensors",
                    {recipe_.tree(), description_, {{"lr", lr_}}, state().tensors()});
    Safetensors batch;
    for (const Field& field : to_device(batches_.at(0).record, at::kCPU).fields)
      batch.tensors[field.name] = field.tensor;
    write_safetensors(folder / "batch.safetensors", batch);
  }

  /// The names are "output/", "term/" or "gradient/" and then an output's, term's or parameter's.
  /// The model draws from RandomKey(0).
  void save_gradients(const fs::path& file) {
    const StepContext step_context{.training = true};
    const Batch& batch = batches_.at(0);
    const Loss loss(session_, recipe_.at("loss"), network_.model().description());
    LossTotals totals;
    totals.add_counts(loss, batch, step_context);
    const Record outputs = network_.model().forward(
        network_.model().prepare(batch.record, step_context), step_context);
    Tensors found;
    for (const Field& output : outputs.fields) {
      found["output/" + output.name] = output.tensor.detach();
      if (output.tensor.requires_grad()) output.tensor.retain_grad();
    }
    at::Tensor total;
    for (const Field& sum : loss.sum(outputs, batch.record, step_context).fields) {
      const at::Tensor term = sum.tensor.div(totals.divisor(sum.name));
      found["term/" + sum.name] = term.detach();
      total = total.defined() ? total.add(term) : term;
    }
    total.backward();
    const auto keep_gradient = [&](const std::string& name, const at::Tensor& tensor) {
      if (tensor.requires_grad() && tensor.grad().defined())
        found["gradient/" + name] = std::exchange(tensor.mutable_grad(), {});
    };
    for (const Field& output : outputs.fields) keep_gradient(output.name, output.tensor);
    for (const Slot* slot : state().trainable()) keep_gradient(slot->name, slot->value);
    write_safetensors(file, {found, {}});
  }

  /// On the first batch, at one scale and at the schedule's first rate. The check is the loss.
  Json train(int64_t step) {
    if (!loss_) loss_.emplace(session_, recipe_.at("loss"), network_.model().description());
    if (!training_step_) {
      training_step_.emplace(network_.model(), world_, recipe_);
      for (Batch& batch : batches_) batch.on_device = training_step_->upload(batch);
    }
    const Stopwatch watch;
    const StepContext step_context{.training = true, .step = step, .key = RandomKey(0) / step};
    const Terms terms =
        training_step_->update(*loss_, batches_, step_context, lr_).objective.reduce({}).terms();
    return {{"seconds", watch.seconds()}, {"check", {terms.at(0).second}}};
  }

  /// On the first batch. The check is each output's standard deviation.
  Json predict(int64_t /*step*/) {
    const Record images = to_device({{*batches_.at(0).record.image()}, {}}, state().device());
    if (!predictor_) predictor_.emplace(network_.model(), predictor_options(images));
    const Predictor& predictor = *predictor_;
    const Stopwatch watch;
    const Record outputs = predictor.forward(images);
    synchronize(state().device());
    Json result{{"seconds", watch.seconds()}};
    for (const Field& output : outputs.fields)
      result["check"].push_back(output.tensor.std().item<double>());
    return result;
  }

  /// The workers start with the first step and run on, so only the sum of all steps means anything.
  /// The check is how many of the batch's values are not 0, in its last field of int64.
  Json load(int64_t step) {
    const Stopwatch watch;
    if (step == 0) feed_.start(0);
    const std::vector<Batch> batches = feed_.next();
    Json check = Json::array();
    for (const Field& field : batches.at(0).record.fields) {
      if (field.tensor.scalar_type() == at::kLong)
        check = {field.tensor.count_nonzero().item<int64_t>()};
    }
    return {{"seconds", watch.seconds()}, {"check", check}};
  }

 private:
  ModelState& state() { return network_.model().state(); }

  /// int8 is calibrated on the batch that is timed.
  PredictorOptions predictor_options(const Record& images) const {
    PredictorOptions options = PredictorOptions::from(recipe_);
    options.sets_weights_aside = true;
    if (options.precision != ComputePrecision::kInt8) return options;
    const auto calibration = std::make_shared<Calibration>();
    Predictor(network_.model(), {.calibrating = calibration.get()}).forward(images);
    options.calibration = calibration;
    return options;
  }

  Session& session_;
  const Recipe& recipe_;
  std::unique_ptr<Dataset> dataset_;
  Subset subset_;
  Json description_;
  Network network_;
  DataLoader feed_;
  double lr_;
  std::vector<Batch> batches_;
  std::optional<Loss> loss_;
  World world_{session_.reporter()};
  std::optional<TrainingStep> training_step_;
  std::optional<Predictor> predictor_;
};

auto chosen_step(const std::string& name) {
  if (name.empty() || name == "train") return &Work::train;
  if (name == "predict") return &Work::predict;
  if (name == "load") return &Work::load;
  throw InputError("--time takes train, predict or load, not '{}'", name);
}

void run(const Invocation& invocation) {
  const Arguments arguments = invocation.parse();
  arguments.allow_positional(0);
  const auto step = chosen_step(arguments.value("time"));
  const Recipe recipe = full_recipe(invocation, arguments);
  Work work(invocation.session, recipe);
  if (arguments.has("save")) work.save(arguments.value("save"));
  if (arguments.has("gradients")) work.save_gradients(arguments.value("gradients"));
  invocation.console.print(to_text(work.summary()) + "\n");

  int64_t taken = 0;
  const auto take = [&](int64_t count) {
    for (; count > 0; --count) {
      invocation.session.throw_if_stopped();
      Json result = (work.*step)(taken++);
      result["peak_mib"] = peak_mebibytes(at::kCPU);
      invocation.console.print(to_text(result) + "\n");
    }
  };
  if (arguments.has("trace")) {
    const Trace trace = trace_of("steps", [&] { take(arguments.number("steps", 0)); });
    write_atomically(arguments.value("trace"), to_text(to_chrome_trace(trace)));
  } else if (arguments.has("steps")) {
    take(arguments.number("steps", 0));
  } else {
    for (int64_t count = 0; std::cin >> count;) take(count);
  }
}

}  // namespace
}  // namespace toolkit::app

int main(int argc, char** argv) {
  using namespace toolkit::app;
  return run_command({"Usage: step_benchmark --plugin NAME --batch-size N --steps N [FLAG...]\n\n"
                      "Prints a line of JSON about the network, and then one for each step.",
                      step_flags(), run},
                     argc, argv);
}
