#include "host/network/load.hpp"

#include <set>

#include "host/base/error.hpp"

namespace toolkit {
namespace {

void require_enough(const LoadReport& report, Coverage coverage, const std::string& origin,
                    std::string_view target, const std::string& shapes) {
  if (report.taken.empty() && report.missing.empty()) {
    throw InputError("{}: the model has no {} tensors to load", origin, target);
  }
  if (report.taken.empty()) {
    throw InputError(
        "{}: none of its tensors fits the {}: it has {}, and the {} needs {}{}; --backbone takes a "
        "backbone's weights, and --weights a whole network's",
        origin, target, report.skipped.empty() ? "none" : join_some(report.skipped, 2), target,
        join_some(report.missing, 2), shapes);
  }
  if (coverage == Coverage::kWhole && !report.missing.empty()) {
    throw InputError(
        "{}: it does not fit the model, which needs {}{}; check the plugin, its options "
        "and the number of classes",
        origin, join_some(report.missing), shapes);
  }
}

}  // namespace

LoadReport load_weights(ModelState& state, const Tensors& tensors, Coverage coverage,
                        const std::string& origin, Reporter& reporter, const Strings& left_out) {
  LoadReport report;
  Strings misfits;
  std::vector<std::pair<at::Tensor, at::Tensor>> copies;
  for (const Slot& slot : state.slots()) {
    if (coverage == Coverage::kBackbone && !slot.backbone_name) continue;
    if (std::ranges::count(left_out, slot.name) != 0) continue;
    const std::string name =
        coverage == Coverage::kBackbone ? slot.backbone_name.value_or("") : slot.name;
    const auto found = tensors.find(name);
    if (found != tensors.end() && found->second.sizes() == slot.shape) {
      report.taken.push_back(name);
      if (slot.value.defined()) copies.emplace_back(slot.value.detach(), found->second);
      continue;
    }
    // Files from before PyTorch 0.4.1 have no batch counters, and nothing depends on them.
    if (name.ends_with(".num_batches_tracked")) continue;
    report.missing.push_back(name);
    if (found != tensors.end()) {
      misfits.push_back(c10::str(name, " is ", found->second.sizes(), " in the file and ",
                                 at::IntArrayRef(slot.shape), " in the model"));
    }
  }
  const std::set<std::string> taken(report.taken.begin(), report.taken.end());
  for (const auto& [name, tensor] : tensors) {
    if (!taken.contains(name)) report.skipped.push_back(name);
  }

  const std::string_view target = coverage == Coverage::kBackbone ? "backbone" : "model";
  const std::string shapes = misfits.empty() ? "" : fmt::format(" ({})", join_some(misfits, 1));
  require_enough(report, coverage, origin, target, shapes);
  for (const auto& [destination, source] : copies) destination.copy_(source);
  reporter.info("Loaded the {} from {}: {} tensors taken, {} skipped, {} missing", target, origin,
                report.taken.size(), report.skipped.size(), report.missing.size());
  if (!report.missing.empty()) {
    reporter.warn("{} has no weights for {}, which keep their first values{}", origin,
                  join_some(report.missing), shapes);
  }
  return report;
}

void lend_memory(Tensors& tensors, ModelState& state) {
  for (const Slot& slot : state.slots()) {
    const auto found = tensors.find(slot.name);
    if (found == tensors.end() || !slot.value.defined()) continue;
    at::Tensor& given = found->second;
    if (!slot.value.is_cpu() || given.sizes() != slot.shape || given.dtype() != slot.dtype ||
        !given.is_contiguous() || given.use_count() > 1 || given.storage().use_count() > 1) {
      continue;
    }
    if (slot.value.is_contiguous()) {
      given = given.as_strided(slot.shape, slot.value.strides());
    } else {
      given = given.as_strided(slot.shape, slot.value.strides()).copy_(given.clone());
    }
    slot.value.set_data(given);
  }
}

std::string class_count_mismatch(const Checkpoint& file, const Json& description) {
  const int64_t wanted = std::ssize(member(description, "classes"));
  int64_t found = std::ssize(member(file.description, "classes"));
  const Json& rows = member(description, "class_rows");
  const auto tensor = file.model.find(to_display(member(rows, "tensor")));
  if (found == 0 && tensor != file.model.end() && tensor->second.dim() > 0) {
    const int64_t each = rows.value("each", int64_t{0});
    const int64_t count = tensor->second.size(0) - rows.value("besides", int64_t{0});
    if (each > 0 && count % each == 0) found = count / each;
  }
  if (found <= 0 || found == wanted) return "";
  return fmt::format("it was trained for {} class{}, and the model is built for {}", found,
                     found == 1 ? "" : "es", wanted);
}

void adapt_input_channels(Tensors& file, const Model& model, Coverage coverage,
                          Reporter& reporter) {
  if (model.description().value("axes", 2) != 2) return;
  const int64_t channels = model.description().value("channels", 3);
  const auto& slots = model.state().slots();
  const auto first = std::ranges::find_if(
      slots, [&](const Slot& slot) { return slot.shape.size() == 4 && slot.shape[1] == channels; });
  if (first == slots.end()) return;
  const auto found =
      file.find(coverage == Coverage::kBackbone ? first->backbone_name.value_or("") : first->name);
  if (found == file.end() || found->second.dim() != 4) return;
  const int64_t given = found->second.size(1);
  std::vector<int64_t> shape = first->shape;
  shape[1] = given;
  if (given == 0 || given == channels || found->second.sizes() != shape) return;

  const at::Tensor filters = found->second.to(at::kFloat);
  const at::Tensor adapted = filters.new_zeros(first->shape);
  for (int64_t i = 0; i < std::max(given, channels); ++i) {
    const int64_t from = i % given;
    const int64_t sharers = std::max<int64_t>((channels - from + given - 1) / given, 1);
    adapted.select(1, i % channels).add_(filters.select(1, from).div(sharers));
  }
  found->second = adapted;
  reporter.info("The filters of {} are spread from {} channels to {}", found->first, given,
                channels);
}

}  // namespace toolkit
