#include "host/run/calibrated.hpp"

#include "host/graph/calibration.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

bool are_same_weights(const Tensors& ours, const Tensors& theirs) {
  return std::ranges::equal(ours, theirs, [](const auto& a, const auto& b) {
    return a.first == b.first && a.second.sizes() == b.second.sizes() &&
           bytes_of(a.second.contiguous()) == bytes_of(b.second.contiguous());
  });
}

std::shared_ptr<const Calibration> parse_calibration(const Checkpoint& checkpoint,
                                                     const fs::path& file) try {
  return std::make_shared<Calibration>(checkpoint.calibration);
} catch (const InputError& error) {
  throw InputError("{}: {}", file.string(), error.what());
}

}  // namespace

fs::path calibrated_file_in_run(const TrainedNetwork& trained) {
  const fs::path origin = trained.origin();
  const NetworkSource& source = trained.source();
  const bool has_joined_others = !source.others.empty() && trained.partners().empty();
  const std::optional<fs::path> run = run_layout::of_checkpoint(origin);
  if (!run || has_joined_others || source.checkpoint.empty() || is_folder(origin) ||
      !trained.checkpoint().calibration.empty() || origin.extension() != ".safetensors")
    return {};
  const bool takes_average = source.averaged && !trained.checkpoint().progress.contains("ema");
  if (!takes_average && is_same_file(origin, run_layout::weights_at(*run)))
    return *run / run_layout::kCalibrated;
  return *run / fmt::format("{}.{}{}", origin.stem().string(), takes_average ? "ema." : "",
                            run_layout::kCalibrated);
}

std::shared_ptr<const Calibration> calibration_in(const fs::path& file,
                                                  const TrainedNetwork& trained) {
  if (!is_present(file)) return nullptr;
  try {
    const Checkpoint kept = load_checkpoint_or_weights(file);
    if (kept.calibration.empty()) throw InputError("{}: it holds no calibration", file.string());
    std::shared_ptr<const Calibration> calibration = parse_calibration(kept, file);
    const Checkpoint& own = trained.checkpoint();
    const bool fits = are_same_weights(own.model, kept.model) &&
                      std::ranges::equal(own.members, kept.members, are_same_weights);
    return fits ? calibration : nullptr;
  } catch (const InputError& error) {
    throw InputError("{} (move that file away to have a new calibration stored in its place)",
                     error.what());
  }
}

std::shared_ptr<const Calibration> stored_calibration(const TrainedNetwork& trained) {
  if (trained.calibration()) return trained.calibration();
  if (!trained.checkpoint().calibration.empty())
    return parse_calibration(trained.checkpoint(), trained.origin());
  return calibration_in(calibrated_file_in_run(trained), trained);
}

bool is_as_trained(const TrainedNetwork& trained) {
  const Strings keys{"model", "transforms", "input_size", "original_recipe", "data.pixel_range"};
  return !trained.checkpoint().recipe.is_null() && std::ranges::none_of(keys, [&](const auto& key) {
    return trained.source().user.contains(pointer_to(key));
  });
}

void save_calibrated(const fs::path& file, const TrainedNetwork& trained, const Json& description) {
  Checkpoint checkpoint = trained.checkpoint();
  if (checkpoint.recipe.is_null()) checkpoint.description = description;
  if (!is_as_trained(trained)) checkpoint.recipe = trained.recipe().to_store();
  if (!checkpoint.progress.is_object()) checkpoint.progress = Json::object();
  checkpoint.progress.erase("resumable");
  if (trained.source().averaged && !checkpoint.progress.contains("ema"))
    checkpoint.progress["ema"] = true;
  checkpoint.training.clear();
  checkpoint.calibration = trained.calibration()->tensors();
  save_checkpoint(file, checkpoint);
}

}  // namespace toolkit
