#include "host/jobs/train.hpp"

#include "host/data/negatives.hpp"
#include "host/data/stored_plan.hpp"
#include "host/data/survey.hpp"
#include "host/network/pretrained.hpp"
#include "host/ops/cuda_card.hpp"
#include "host/ops/ordered.hpp"
#include "host/pack/open_dataset.hpp"
#include "host/recipe/places.hpp"
#include "host/report/log_file.hpp"
#include "host/results/workspace.hpp"
#include "host/run/as_trained.hpp"
#include "host/train/trainer.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

/// The folder that a resumed run goes on in, unless --out sends it to a new one.
std::optional<fs::path> folder_to_continue(const TrainRequest& request) {
  if (!request.resume || request.profile) return std::nullopt;
  const fs::path& given = request.resume->given();
  const std::optional<fs::path> own =
      fs::is_directory(given) ? given : run_layout::of_checkpoint(given);
  const bool stays = own && (request.out.empty() ||
                             (fs::exists(request.out) && fs::equivalent(*own, request.out)));
  return stays ? own : std::nullopt;
}

void describe_data(const Recipe& recipe, const Dataset& dataset, const SplitPlan& plan,
                   Reporter& reporter) {
  const std::string path = recipe.text("data.path");
  if (path.empty()) {
    reporter.info("No --data was given, so this runs on the built-in synthetic dataset '{}'",
                  dataset.info().name);
  } else {
    reporter.info("Reading {} as {}", path, dataset.info().name);
  }
  if (const Json& classes = member(dataset.description(), "classes"); classes.is_array()) {
    reporter.info("Classes ({}): {}", classes.size(), join_some(classes, 10));
  }
  const std::string validation =
      plan.val.size() == 0 ? "with no validation"
      : plan.held_out ? fmt::format("holding {} out for validation (listed in {})", plan.val.size(),
                                    run_layout::kSplit)
                      : fmt::format("validating on {} of '{}'", plan.val.size(), plan.val.split);
  reporter.info("Training on {} samples of '{}', {}", plan.train.size(), plan.train.split,
                validation);
}

Json write_profile(Trainer& trainer, const fs::path& folder, World& world) {
  constexpr int64_t kWarmUpSteps = 5;
  const Trace trace = trainer.profile(kWarmUpSteps);
  if (!world.leads()) return {};
  if (!folder.empty()) fs::create_directories(folder);
  const fs::path file = folder / "output.prof";
  write_atomically(file, to_text(to_chrome_trace(trace)) + "\n");
  world.info("Wrote the trace of a step of {:.3f} s to {}; Perfetto and chrome://tracing open it",
             trace.at(0).duration / 1e6, file.string());
  return {{"trace", file.string()}, {"operations", total_by_operation(trace)}};
}

/// The recipe as this rank runs it, which is applied to the process.
Recipe recipe_of_rank(const TrainRequest& request, at::Device device, const Registry& registry) {
  Json tree = share_of_rank(request.recipe, request.launch, registry).tree();
  // Rank 0's is stored with the run, and so keeps naming the devices of all.
  if (request.launch.rank != 0)
    tree.update({{"device", device.str()}, {"device_index", 0}, {"devices", nullptr}});
  return claim_compute({tree, registry}, registry);
}

/// Locks the folder of a resumed run, or checks that a new run's is free.
void claim_folder(const TrainRequest& request, std::optional<RunFolder>& folder) {
  const std::optional<fs::path> continued = folder_to_continue(request);
  require_no_file(request.out);
  if (continued) {
    folder.emplace(*continued, RunFolder::Use::kResumed);
  } else if (!request.profile && !request.out.empty()) {
    RunFolder::require_free(request.out);
  }
}

void describe_run(const RunFolder& folder, const Recipe& recipe, const SplitPlan& plan,
                  const Strings& notes, LogFile& log) {
  log.open(folder.path() / run_layout::kLog);
  folder.write_config(recipe.to_store(), notes);
  if (plan.held_out || plan.left_out.size() > 0) {
    Json sides{{"train", plan.train.names}, {"val", plan.val.names}};
    if (plan.left_out.size() > 0) sides["left_out"] = plan.left_out.names;
    write_atomically(folder.path() / run_layout::kSplit, to_text(sides, 1) + "\n");
  }
  log.info("Writing to {}", folder.path().string());
}

/// All that a rank has read before it builds the network.
struct TrainingInputs {
  TrainingInputs(Session& session, const TrainRequest& request, at::Device device, bool checks)
      : recipe(with_dataset(session, recipe_of_rank(request, device, session.registry()))) {
    const Checkpoint* resumed = request.resume ? &request.resume->checkpoint() : nullptr;
    dataset = open_dataset(
        session, recipe,
        resumed != nullptr ? resumed->description : pretrained_description(session, recipe));
    const int64_t flaws = report_problems(session, recipe.get<bool>("data.skip_bad"));
    const auto stored = resumed != nullptr ? stored_plan(*dataset, recipe, *resumed) : std::nullopt;
    plan = stored ? *stored : plan_splits(*dataset, recipe, session.reporter());
    if (checks) require_objects(session, recipe, *dataset, plan.train);
    recipe = with_backbone_norm_chosen(recipe, plan.train.size(), session.registry());
    describe_data(recipe, *dataset, plan, session.reporter());
    if (checks) plan.contents = check_before_training(session, recipe, *dataset, plan, flaws);
    if (request.resume) require_same_contents(plan, *resumed, request.resume->given());
  }

  Recipe recipe;
  std::unique_ptr<Dataset> dataset;
  SplitPlan plan;
};

std::string ways_to_train_in_less_memory(const Recipe& recipe) {
  Strings sizes;
  for (const auto& [name, entry] : recipe.at("transforms").items()) {
    if (member(entry, "when") == "train" && entry.contains("size"))
      sizes.push_back(fmt::format("the crop (transforms.{}.size)", name));
  }
  if (!recipe.at("input_size").empty()) sizes.emplace_back("input_size");
  sizes.emplace_back("the model's size");
  return "lower --batch-size, " + join(sizes, " or ");
}

void announce(Trainer& trainer, const TrainRequest& request, World& world) {
  for (const std::string& line : request.plan) world.info("{}", line);
  if (!request.budget) trainer.describe();
}

/// Tries a step, and times some if the run has a budget or has been planned.
void rehearse(Trainer& trainer, const TrainRequest& request) {
  trainer.dry_run();
  if (request.budget || (!request.plan.empty() && !request.limits.steps))
    trainer.pace(request.clock, request.budget);
  if (request.budget) trainer.describe();  // Only now is its length known.
}

/// Before NCCL's first exchange, which would fail with a message of its own.
void check_cards(World& world, const Launch& launch, at::Device device) {
  if (!device.is_cuda() || launch.backend == "gloo") return;
  const CudaCard own = cuda_card(device.index()).value_or(CudaCard());
  std::vector<CudaCard> cards;
  for (const Json& card : world.all().gather_all(Json::array({own.name, own.uuid})))
    cards.push_back({card[0], card[1]});
  world.together([&] { require_own_cards(cards); });
}

Json run_rank(Session& session, World& world, TrainRequest& request, at::Device device,
              LogFile& log) try {
  check_cards(world, request.launch, device);
  std::optional<RunFolder> folder;
  world.together([&] {
    if (world.leads()) claim_folder(request, folder);
  });
  std::unique_ptr<TrainingInputs> inputs;
  std::unique_ptr<Trainer> trainer;
  world.together([&] {
    if (request.resume) request.resume->reload_if_replaced();
    inputs = std::make_unique<TrainingInputs>(session, request, device, world.leads());
    if (request.resume && folder) request.resume->require_latest(*folder);
    trainer = std::make_unique<Trainer>(session, world, inputs->recipe, *inputs->dataset,
                                        inputs->plan, device);
  });
  announce(*trainer, request, world);
  trainer->begin(std::exchange(request.resume, std::nullopt));
  if (request.profile) return write_profile(*trainer, request.out, world);
  rehearse(*trainer, request);

  // Only now, so that a request that cannot work leaves nothing behind.
  world.together([&] {
    if (!world.leads()) return;
    if (!folder) {
      folder.emplace(
          request.out.empty() ? RunFolder::unused(inputs->recipe.text("plugin")) : request.out,
          RunFolder::Use::kNew);
    }
    remember_places(inputs->recipe.tree());
    folder->start_uploads(session, request.remote);
  });
  const bool saved = trainer->save_if_new(folder ? &*folder : nullptr);
  world.together([&] {
    if (!folder) return;
    describe_run(*folder, inputs->recipe, inputs->plan, request.plan, log);
    if (saved) folder->last_was_saved();
  });
  Json result = trainer->run(folder ? &*folder : nullptr, request.limits, request.clock);
  if (const std::string remote = folder ? folder->finish_uploads() : ""; !remote.empty())
    result["remote"] = remote;
  return result;
} catch (...) {
  rethrow_naming("training in batches of " + to_text(request.recipe.at("train.batch_size")),
                 ways_to_train_in_less_memory(request.recipe));
}

}  // namespace

Json train(const Session& parent, TrainRequest request) {
  LogFile log(parent.reporter());
  World world(log);
  Session session(parent, world);
  try {
    const Launch& launch = request.launch;
    const at::Device device = device_of(request.recipe, launch.device, launch.devices_wrap);
    if (const std::string note = note_on_idle_gpu(request.recipe); !note.empty())
      world.info("{}", note);
    if (!device.is_cpu() && request.recipe.get<bool>("deterministic")) use_ordered_kernels();
    world.join(launch, device, session.stop_flag(), [&](const Error& error) {
      log.note(fmt::format("stopped: {}", error.what()));
      if (request.abandon) request.abandon(error);
    });
    Json result;
    world.vital([&] { result = run_rank(session, world, request, device, log); });
    return result;
  } catch (...) {
    log.note(fmt::format("stopped: {}", current_error().what()));
    throw;
  }
}

}  // namespace toolkit
