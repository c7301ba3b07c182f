#include "common/plans/plan.hpp"

#include <cmath>

namespace common {
namespace {

/// What training reaches, with all that is no arithmetic counted in.
constexpr double kGigaflopsOfACore = 100;
constexpr double kGigaflopsOfAGpu = 6000;
/// What a run without a budget is sized for.
constexpr double kUsualSeconds = 3600;
/// Validating a sample, against training on one.
constexpr double kValidationCost = 0.4;
constexpr double kShareOfValidation = 0.03;

int64_t rounded(double value, int64_t least, int64_t most) {
  return std::clamp<int64_t>(std::llround(value), least, most);
}

double to_two_digits(double value) {
  const double unit = std::pow(10, 1 - std::floor(std::log10(value)));
  return std::round(value * unit) / unit;
}

struct Length {
  int64_t epochs;
  double epoch_samples;
};

Length plan_epochs(const Situation& situation, const Plan& plan, double cost) {
  const double pace = situation.gigaflops() / cost;
  const std::optional<double> budget = situation.budget();
  if (situation.is_given("train.epochs")) {
    const auto epochs = situation.value("train.epochs").as<int64_t>();
    return {epochs, budget ? *budget * pace / static_cast<double>(epochs) : situation.samples()};
  }
  if (budget) {
    const int64_t epochs = rounded(*budget / 60, 5, 40);
    plan.set("train.epochs", epochs);
    plan.because("train.epochs", "Their length is measured out to fit the budget.");
    return {epochs, *budget * pace / static_cast<double>(epochs)};
  }
  const double total = usual_length(situation);
  const int64_t epochs = rounded(total / situation.samples(), 12, 30);
  const int64_t passes =
      rounded(total / situation.samples() / static_cast<double>(epochs), 1, 1000);
  const double epoch_samples = static_cast<double>(passes) * situation.samples();
  plan.set("train.epochs", epochs);
  plan.because("train.epochs", "This takes roughly ",
               std::ceil(static_cast<double>(epochs) * epoch_samples / pace / 60),
               " min here; --budget sets another time.");
  if (passes > 1) {
    plan.set("train.epoch_samples", std::llround(epoch_samples));
    plan.because("train.epoch_samples", "The set is small, so an epoch is ", passes, " passes.");
  }
  plan.set("train.patience", epochs / 3);
  plan.because("train.patience",
               "The run stops early after so many epochs without a better score.");
  return {epochs, epoch_samples};
}

}  // namespace

tk::Node Situation::operator[](const std::string& key) const {
  tk::Node node = node_;
  std::istringstream parts(key);
  for (std::string part; std::getline(parts, part, '.');) node = node[part];
  return node;
}

bool Situation::is_given(const std::string& key) const {
  const size_t dot = key.rfind('.');
  const tk::Node group =
      (*this)[dot == std::string::npos ? "given" : "given." + key.substr(0, dot)];
  for (size_t i = 0; i < group.size(); ++i) {
    if (group.key_at(i) == key.substr(dot + 1)) return true;
  }
  return false;
}

bool Situation::can_fetch(const std::string& weights) const {
  return std::ranges::count(node_["unavailable"].list<std::string>(), weights) == 0;
}

std::optional<double> Situation::budget() const {
  if (!node_["budget"]) return std::nullopt;
  return share_of_budget_ * node_["budget"].as<double>();
}

Situation Situation::with_half_the_budget() const {
  Situation half = *this;
  half.share_of_budget_ /= 2;
  return half;
}

double Situation::gigaflops() const {
  if (has_gpu()) return kGigaflopsOfAGpu;
  // Each further core adds less.
  return kGigaflopsOfACore * std::pow((*this)["machine.threads"].as<double>(), 0.8);
}

double quantile(std::vector<double> values, double share) {
  const auto place = values.begin() + std::llround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

std::vector<tk::Size> image_sizes(const std::vector<tk::Record>& samples) {
  std::vector<tk::Size> sizes;
  for (const tk::Record& sample : samples) {
    if (!sample.has("image.shape") || sample["image.shape"].numel() != 3) return {};
    const auto shape = sample["image.shape"].values<int64_t>();
    sizes.push_back({shape[1], shape[2]});
  }
  return sizes;
}

tk::Size size_of_area(double pixels, double aspect, int64_t multiple) {
  const auto side = [&](double square) {
    return multiple * rounded(std::sqrt(square) / static_cast<double>(multiple), 2,
                              std::max<int64_t>(4096 / multiple, 2));
  };
  return {side(pixels / aspect), side(pixels * aspect)};
}

double usual_length(const Situation& situation) {
  const double samples = situation.samples();
  const double wanted = situation.has_gpu() ? 60'000 : 10'000;
  return std::clamp(wanted, 12 * samples, 300 * samples);
}

double affordable_work(const Situation& situation) {
  return situation.budget().value_or(kUsualSeconds) * situation.gigaflops();
}

double affordable_pixels(const Situation& situation, double cost, double samples) {
  return 1e6 * affordable_work(situation) / (cost * samples);
}

int64_t plan_batch(const Situation& situation, const Plan& plan, tk::Size input, int64_t least) {
  if (situation.is_given("train.batch_size"))
    return situation.value("train.batch_size").as<int64_t>();
  constexpr double kBytesForAPixel = 3000;
  const double fitting = situation["machine.memory"].as<double>() * 0.7 /
                         (kBytesForAPixel * static_cast<double>(input.height * input.width));
  const int64_t busy =
      situation.has_gpu()
          ? 16
          : std::clamp<int64_t>(situation["machine.threads"].as<int64_t>(), least, 8);
  const int64_t batch = rounded(std::floor(fitting), 2, busy);
  plan.set("train.batch_size", batch);
  plan.because("train.batch_size",
               batch < busy
                   ? "More would not fit the memory."
                   : "That keeps the machine busy, and a larger one would leave fewer steps.");
  return batch;
}

void plan_precision(const Situation& situation, const Plan& plan) {
  if (!situation.has_gpu() || situation.is_given("precision")) return;
  const bool has_bfloat16 = situation["machine.bfloat16"].as<bool>();
  plan.set("precision.amp", true);
  plan.set("precision.type", has_bfloat16 ? "bfloat16" : "float16");
  plan.because("precision", "A GPU is faster in 16 bits",
               has_bfloat16 ? "." : ", and this one has no bfloat16.");
}

void plan_optimizer(const Situation& situation, const Plan& plan, const Rates& rates,
                    int64_t batch) {
  if (situation.is_given("optimizer.lr") || situation.is_given("optimizer.name")) return;
  plan.set("optimizer.name", rates.optimizer);
  plan.set("optimizer.lr", to_two_digits(rates.peak * std::sqrt(static_cast<double>(batch) / 4)));
  plan.set("optimizer.backbone_lr_factor", rates.backbone_factor);
  if (rates.layer_decay < 1) plan.set("optimizer.layer_decay", rates.layer_decay);
  plan.set("optimizer.weight_decay", rates.weight_decay);
  plan.because("optimizer", "The rate goes with the root of the batch",
               rates.backbone_factor < 1 ? ", and a trained backbone needs less." : ".");
  plan.set("train.clip_norm", rates.clip_norm);
  plan.because("train.clip_norm", "No one batch can then throw the weights off.");
}

int64_t plan_length(const Situation& situation, const Plan& plan, double cost, double windows) {
  const auto [epochs, epoch_samples] = plan_epochs(situation, plan, cost);
  if (!situation.is_given("schedule.name")) {
    plan.set("schedule.name", "cosine");
    plan.set("schedule.warmup_epochs", static_cast<double>(epochs) / 25);
    plan.set("schedule.hold_epochs", static_cast<double>(epochs) / 2.5);
    plan.set("schedule.final_fraction", 0.02);
    plan.because("schedule", "A short run gains from holding its peak rate before the fall.");
  }
  if (!situation.is_given("ema")) {
    plan.set("ema.enabled", true);
    plan.set("ema.span", 0.05);
    plan.set("ema.only", true);
    plan.because("ema",
                 "The weights of the latest steps are averaged, and that is what is scored.");
  }
  const double validation =
      kValidationCost * windows * situation["validation_samples"].as<double>();
  plan.set("eval.every", rounded(validation / (kShareOfValidation * epoch_samples), 1,
                                 std::max<int64_t>(windows > 1 ? epochs : epochs / 4, 1)));
  plan.because("eval.every", "Validation then takes a small share of the time.");
  return epochs;
}

}  // namespace common
