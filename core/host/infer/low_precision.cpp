#include "host/infer/low_precision.hpp"

#include <unistd.h>

#include "host/infer/calibrating.hpp"
#include "host/kernels/arithmetic.hpp"
#include "host/kernels/layout.hpp"
#include "host/ops/device.hpp"
#include "host/run/calibrated.hpp"
#include "host/storage/rclone.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

/// Why the device cannot compute in a low precision, with the cure; "" if it can.
std::string obstacle_to(const std::string& precision, at::Device device) {
  if (!device.is_cpu()) {
    if (precision == "int8") return "it runs only on a CPU; add --device cpu, or use fp16";
    if (precision == "bf16" && !is_quick_in_bfloat16(device))
      return "this GPU has no instructions for it; use fp16";
    return "";
  }
  if (precision == "fp16") return "it runs only on a GPU; on a CPU, use bf16 or int8";
  const bool is_int8 = precision == "int8";
  if (kernels::own_kernels_in_use() &&
      kernels::serves(is_int8 ? kernels::Arithmetic::kInt8 : kernels::Arithmetic::kBFloat16))
    return "";
  return fmt::format(
      "it needs oneDNN and a processor with {}, and this machine lacks one of them; use fp32",
      is_int8 ? "VNNI" : "AVX-512 BF16 or AMX");
}

/// Where a new calibration goes: into the network's run, or else among the results. May be empty.
fs::path place_for_calibration(const TrainedNetwork& trained, const CalibrationRequest& request) {
  // One file cannot hold a cascade.
  if (!request.stores || trained.previous_stage()) return {};
  fs::path in_run = calibrated_file_in_run(trained);
  if (!in_run.empty() && is_as_trained(trained) &&
      ::access(in_run.parent_path().c_str(), W_OK) == 0)
    return in_run;
  return request.output.folder.empty() ? fs::path()
                                       : request.output.folder / run_layout::kCalibrated;
}

/// Only a run's own copy is known to be out of date; any other may be all there is of its network.
void require_no_other_copy(Session& session, const fs::path& file, const OutputRequest& output) {
  const bool is_uploaded = !output.address.empty();
  const Strings remote = is_uploaded ? Rclone(session).list(Address(output.address)) : Strings();
  if (!is_present(file) && std::ranges::count(remote, file.filename().string()) == 0) return;
  throw InputError(
      "{}: this network's calibration would replace it; choose another --out",
      is_uploaded ? (Address(output.address) / file.filename()).text() : file.string());
}

/// Returns whether it was written. A command's results do not depend on that.
bool store_calibration(Session& session, const fs::path& file, const TrainedNetwork& trained,
                       const Json& description) try {
  fs::create_directories(file.parent_path());
  save_calibrated(file, trained, description);
  return true;
} catch (const std::exception& error) {
  session.reporter().warn("the calibration could not be stored: {}", error.what());
  return false;
}

}  // namespace

bool asks_for_low_precision(const Recipe& recipe) {
  const std::string precision = recipe.text("eval.precision");
  return precision != "auto" && precision != "fp32";
}

void require_precision(const Recipe& recipe) {
  if (!asks_for_low_precision(recipe)) return;
  const std::string precision = recipe.text("eval.precision");
  const std::string obstacle = recipe.text("kernels") == "reference"
                                   ? "kernels=reference is float32 alone; leave out one of them"
                                   : obstacle_to(precision, device_of(recipe));
  if (!obstacle.empty()) throw InputError("cannot compute in {}: {}", precision, obstacle);
}

void require_recorded(const Predictor& predictor, const Record& batch) {
  if (predictor.plan_for(batch)) return;
  throw InputError(
      "this model cannot be recorded, so it computes only in float32; leave out --precision");
}

CalibrationRequest CalibrationRequest::for_helper(
    std::function<Record(const Record&)> adapt) const {
  return {.fallback = fallback.through(std::move(adapt)), .stores = stores};
}

fs::path ensure_calibration(Session& session, TrainedNetwork& trained,
                            const CalibrationRequest& request) {
  fs::path in_run = calibrated_file_in_run(trained);
  trained.set_calibration(stored_calibration(trained));
  if (trained.calibration()) return in_run;
  fs::path file = place_for_calibration(trained, request);
  const bool is_among_results = !file.empty() && file != in_run;
  if (is_among_results) {
    trained.set_calibration(calibration_in(file, trained));
    if (trained.calibration()) return file;
    require_no_other_copy(session, file, request.output);
  }
  if (is_present(in_run))
    session.reporter().info("{} is of earlier weights, so it is not used", in_run.string());

  const std::optional<CalibrationData> training = training_data_of(session, trained);
  if (!training && request.fallback.count == 0) {
    throw InputError(
        "{}: it has no int8 calibration, and its training data is not at hand; score it with "
        "toolkit-eval --precision int8 --data PATH --out DIR, which stores a copy that has one",
        trained.origin());
  }
  const Json description =
      request.description.is_null() ? trained.description() : request.description;
  Silence silence;  // It is loaded again to predict, and speaks then.
  Session quiet(session, silence);
  Network network(quiet, trained.recipe(), description);
  TrainedNetwork(trained).move_into(network);
  trained.set_calibration(
      calibrate(session, trained.recipe(), network, training ? *training : request.fallback));

  if (!training && !request.stores_fallback) file.clear();
  if (file.empty() || !store_calibration(session, file, trained, description)) {
    if (file.empty() && request.stores && !trained.previous_stage()) {
      session.reporter().info(
          "That calibration is not kept; toolkit-eval --precision int8 with --data and --out "
          "stores one");
    }
    return {};
  }
  const std::string& address = request.output.address;
  session.reporter().info("Stored the network with its calibration as {}",
                          is_among_results && !address.empty()
                              ? (Address(address) / file.filename()).text()
                              : file.string());
  return file;
}

fs::path prepare_precision(Session& session, TrainedNetwork& trained,
                           const CalibrationRequest& request) {
  require_precision(trained.recipe());
  if (trained.recipe().text("eval.precision") != "int8") return {};
  return ensure_calibration(session, trained, request);
}

}  // namespace toolkit
