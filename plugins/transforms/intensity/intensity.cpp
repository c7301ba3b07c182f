#include <cmath>
#include <limits>

#include "common/masks/labels.hpp"
#include "common/volumes/nonzero_mask.hpp"
#include "modality.hpp"
#include "toolkit/sdk.hpp"

namespace {

struct Rule {
  std::string method;
  std::vector<double> window{};
  double mean = 0;  ///< These two are for "ct".
  double deviation = 1;

  bool clips() const { return method == "window" || method == "ct"; }
  bool is_fixed() const { return clips() || method == "rgb" || method == "none"; }

  /// What a fixed rule subtracts, and then divides by.
  std::array<double, 2> center_and_spread() const {
    if (method == "window") return {(window[1] + window[0]) / 2, (window[1] - window[0]) / 2};
    if (method == "ct") return {mean, deviation};
    return {0, method == "rgb" ? 255.0 : 1.0};
  }

  std::string text() const {
    if (clips()) return tk::concat("the window ", window[0], " to ", window[1]);
    if (method.starts_with("zscore")) return "each case's own mean and deviation";
    return method == "none" ? "as it is" : "to the range 0 to 1";
  }
};

/// `count` items for the channel, from a list that has them for each channel or once for all.
template <class T>
std::vector<T> for_channel(const tk::Setup& setup, const char* option, size_t channel,
                           size_t count) {
  std::vector<T> all = setup.options[option].list<T>();
  if (all.empty() || all.size() == count) return all;
  const auto channels = setup.description["channels"].as<size_t>();
  if (all.size() != count * channels) {
    throw tk::BadInput(option, " has ", all.size(), " values; it takes ", count,
                       ", or that many for each of the ", channels, " channels");
  }
  const std::span own = std::span(all).subspan(channel * count, count);
  return {own.begin(), own.end()};
}

Rule choose_rule(const tk::Setup& setup, size_t channel) {
  Rule rule = common::axes_of(setup.description) == 2 ? Rule{"window", {0, 255}} : Rule{"zscore"};
  const tk::Node chosen = setup.description["statistics"]["intensity"].at(channel);
  if (chosen) rule = {chosen["method"].as<std::string>(), chosen["window"].list<double>()};
  if (auto window = for_channel<double>(setup, "window", channel, 2); !window.empty())
    rule = {"window", std::move(window)};
  const auto method = for_channel<std::string>(setup, "method", channel, 1);
  if (!method.empty() && method[0] != "auto") rule.method = method[0];
  if (rule.clips() && (rule.window.size() != 2 || rule.window[0] > rule.window[1] ||
                       (rule.window[0] == rule.window[1] && rule.method == "window")))
    throw tk::BadInput("window must be two values, the lower first, such as -160,240");
  if (rule.method != "ct") return rule;
  const auto number = [&](const char* name, double otherwise) {
    const auto given = for_channel<double>(setup, name, channel, 1);
    return given.empty() ? chosen[name].as_or(otherwise) : given[0];
  };
  rule.mean = number("mean", (rule.window[1] + rule.window[0]) / 2);
  rule.deviation = number("std", (rule.window[1] - rule.window[0]) / 2);
  return rule;
}

template <class T>
std::vector<float> some_of(std::span<const T> values) {
  constexpr size_t kEnoughValues = 100'000;
  std::vector<float> some;
  // An odd stride does not keep to a few columns of an even width.
  for (size_t i = 0; i < values.size(); i += values.size() / kEnoughValues | 1)
    some.push_back(values[i]);
  return some;
}

/// Of the values that are `inside`, or of all if that is empty.
template <class T>
std::array<double, 2> mean_and_deviation(std::span<const T> values,
                                         std::span<const uint8_t> inside) {
  const auto sum_of = [&](const auto& term) {
    double sum = 0;
    for (size_t i = 0; i < values.size(); ++i)
      sum += inside.empty() || inside[i] != 0 ? term(values[i]) : 0;
    return sum;
  };
  const double count = std::max(
      inside.empty() ? static_cast<double>(values.size()) : sum_of([](double) { return 1.0; }),
      1.0);
  const double mean = sum_of([](double value) { return value; }) / count;
  const double squares = sum_of([&](double value) { return (value - mean) * (value - mean); });
  return {mean, squares > 0 ? std::sqrt(squares / count) : 1};
}

/// Fills `result` where it is `inside`, or everywhere if that is empty, and returns the factor and
/// the offset that undo it.
template <class T>
std::array<float, 2> normalize(const Rule& rule, std::span<const T> values,
                               std::span<const uint8_t> inside, float* result) {
  std::array<double, 2> scale = rule.center_and_spread();
  if (rule.method.starts_with("zscore")) scale = mean_and_deviation(values, inside);
  if (rule.method == "rescale") {
    const auto [low, high] = std::ranges::minmax(values);
    scale = {static_cast<double>(low), high > low ? static_cast<double>(high) - low : 1};
  }
  const auto [center, spread] = scale;
  const double bound = std::numeric_limits<float>::max();
  const double low = rule.clips() ? rule.window[0] : -bound;
  const double high = rule.clips() ? rule.window[1] : bound;
  for (size_t i = 0; i < values.size(); ++i) {
    if (inside.empty() || inside[i] != 0)
      result[i] = static_cast<float>((std::clamp<double>(values[i], low, high) - center) / spread);
  }
  return {static_cast<float>(spread), static_cast<float>(center)};
}

/// In a cascade, nnU-Net also counts what the first stage found outside the image's own mask.
std::vector<uint8_t> inside_of(const tk::Tensor& image, const tk::Record& sample) {
  std::vector<uint8_t> inside = common::nonzero_mask(image);
  if (!sample.has("previous_mask")) return inside;
  const auto found = sample["previous_mask"].values<uint8_t>();
  for (size_t i = 0; i < inside.size(); ++i)
    inside[i] |= found[i] != 0 && found[i] != common::kIgnored ? 1 : 0;
  return inside;
}

/// [B, 1, 1, ...]. One axis at a time, since one long sum of floats would lose digits.
tk::Tensor mean_of_each(tk::Tensor batch) {
  for (int64_t axis = batch.rank() - 1; axis > 1; --axis)
    batch = unsqueeze(mean(batch, {axis}), axis);
  return batch;
}

/// The same rule by operations, for one channel [B, 1, sizes...].
tk::Tensor normalize_batch(const Rule& rule, const tk::Tensor& batch) {
  if (rule.method == "none") return batch;
  if (rule.is_fixed()) {
    const auto [center, spread] = rule.center_and_spread();
    return ((rule.clips() ? clamp(batch, rule.window[0], rule.window[1]) : batch) - center) /
           spread;
  }
  if (rule.method != "zscore")
    throw tk::BadInput("the method ", rule.method, " cannot be part of a graph; export with --raw");
  // What rounding leaves of the mean is taken off in a second pass, so that a flat image gives 0.
  const tk::Tensor rough = batch - mean_of_each(batch);
  const tk::Tensor centered = rough - mean_of_each(rough);
  const tk::Tensor spread = sqrt(mean_of_each(centered * centered));
  return centered / where(spread > 0, spread, spread + 1);
}

class Intensity {
 public:
  explicit Intensity(const tk::Setup& setup) {
    std::string text;
    for (size_t channel = 0; channel < setup.description["channels"].as<size_t>(); ++channel) {
      rules_.push_back(choose_rule(setup, channel));
      const tk::Node chosen = setup.description["statistics"]["intensity"].at(channel);
      const bool is_ct = chosen["window"].size() > 0 && common::axes_of(setup.description) == 3;
      modalities_.emplace_back(chosen, is_ct && rules_.back().is_fixed(),
                               !setup.options["any_modality"].as<bool>());
      text += tk::concat(channel > 0 ? "; " : "", "channel ", channel, ", ", rules_.back().text());
    }
    const bool alike =
        std::ranges::count(rules_, rules_.at(0).text(), &Rule::text) == std::ssize(rules_);
    tk::log(TK_INFO, "Intensity: " + (alike ? rules_[0].text() : text));
  }

  void apply(tk::Record sample, const tk::Sink& emit) const {
    for (tk::Field& field : sample.fields()) {
      if (field.role != TK_ROLE_IMAGE) continue;
      if (field.tensor.size(0) != std::ssize(rules_)) {
        throw tk::BadInput("the image's channel count is ", field.tensor.size(0), ", not ",
                           rules_.size());
      }
      // Most scans are 16 bits, and are spared a copy as floats.
      field.tensor = field.tensor.dtype() == TK_INT16
                         ? convert(field.tensor.values<int16_t>(), sample)
                         : convert(field.tensor.values<float>(), sample);
      sample.set(field);
    }
    emit(sample);
  }

  void apply_graph(const tk::Record& batch, tk::Record& outputs) const {
    for (tk::Field& field : batch.fields()) {
      if (field.role != TK_ROLE_IMAGE) continue;
      std::vector<tk::Tensor> channels = chunk(field.tensor, rules_.size(), 1);
      for (size_t i = 0; i < channels.size(); ++i)
        channels[i] = normalize_batch(rules_[i], channels[i]);
      field.tensor = cat(channels, 1);
      outputs.set(field);
    }
  }

 private:
  template <class T>
  tk::Tensor convert(const tk::Values<const T>& values, tk::Record& sample) const {
    const auto result = tk::Tensor::create<float>(values.tensor().shape());
    const size_t size = values.size() / rules_.size();
    std::vector<float> to_pixels;
    std::vector<uint8_t> inside;
    for (size_t channel = 0; channel < rules_.size(); ++channel) {
      const std::span<const T> own = values.subspan(channel * size, size);
      if (values.tensor().rank() == 4)
        modalities_[channel].check(some_of(own), channel == 0 ? sample.text("modality") : "",
                                   sample);
      const bool is_masked = rules_[channel].method == "zscore_nonzero";
      if (is_masked && inside.empty()) inside = inside_of(values.tensor(), sample);
      const auto undo =
          normalize<T>(rules_[channel], own, is_masked ? inside : std::span<const uint8_t>(),
                       result.data() + channel * size);
      to_pixels.insert(to_pixels.end(), undo.begin(), undo.end());
    }
    sample.set("to_pixels", tk::Tensor::from(to_pixels, {std::ssize(rules_), 2}));
    return result.tensor();
  }

  std::vector<Rule> rules_;
  std::vector<intensity::Modality> modalities_;
};

}  // namespace

TK_PLUGIN(tk::transform<Intensity>("intensity"))
