#include <cmath>
#include <limits>

#include "common/volumes/volume_statistics.hpp"
#include "toolkit/sdk.hpp"

namespace {

struct Rule {
  std::string method;
  std::vector<double> window{};
  common::Units units = common::Units::kUnclear;  ///< Of the training data, if that was CT.

  std::string text() const {
    if (method == "window") return tk::concat("the window ", window[0], " to ", window[1]);
    return method == "zscore" ? "each case's own mean and deviation" : "as it is";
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
  const bool is_ct = chosen && rule.method == "window" && common::axes_of(setup.description) == 3;
  if (auto window = for_channel<double>(setup, "window", channel, 2); !window.empty())
    rule = {"window", std::move(window)};
  const auto method = for_channel<std::string>(setup, "method", channel, 1);
  if (!method.empty() && method[0] != "auto") rule.method = method[0];
  if (rule.method == "window" && (rule.window.size() != 2 || rule.window[0] >= rule.window[1]))
    throw tk::BadInput("window must be two values, the lower first, such as -160,240");
  if (is_ct && rule.method != "zscore") {
    const bool other = chosen["hounsfield"] && !chosen["hounsfield"].as<bool>();
    rule.units = other ? common::Units::kOther : common::Units::kHounsfield;
  }
  return rule;
}

/// A file does not state its units, so they can be doubted but not mended.
template <class T>
void warn_of_other_units(const Rule& rule, std::span<const T> values, const tk::Record& sample) {
  constexpr size_t kEnoughValues = 100'000;
  if (rule.units == common::Units::kUnclear) return;
  std::vector<float> some;
  // An odd stride does not keep to a few columns of an even width.
  for (size_t i = 0; i < values.size(); i += values.size() / kEnoughValues | 1)
    some.push_back(values[i]);
  const common::Units units = common::units_of(some);
  if (units == common::Units::kUnclear || units == rule.units) return;
  const auto [lowest, highest] = std::ranges::minmax(some);
  const std::string path = sample.text("path");
  tk::log(
      TK_WARNING,
      tk::concat(path.empty() ? "the input" : path, ": its values, from ", lowest, " to ", highest,
                 units == common::Units::kOther
                     ? ", are not in Hounsfield units, which the network expects; convert "
                       "them, as by subtracting 1024 if the scan lost its intercept"
                     : ", are in Hounsfield units, but the training data's were not; convert "
                       "them as those were"));
}

/// Fills `result`, and returns the factor and the offset that undo it.
template <class T>
std::array<float, 2> normalize(const Rule& rule, std::span<const T> values, float* result) {
  double center = 0;
  double spread = 1;
  float bound = std::numeric_limits<float>::max();
  if (rule.method == "window") {
    center = (rule.window[1] + rule.window[0]) / 2;
    spread = (rule.window[1] - rule.window[0]) / 2;
    bound = 1;
  } else if (rule.method == "zscore") {
    const auto count = static_cast<double>(values.size());
    double squares = 0;
    for (const double value : values) center += value;
    center /= count;
    for (const double value : values) squares += (value - center) * (value - center);
    if (squares > 0) spread = std::sqrt(squares / count);
  }
  for (const double value : values)
    *result++ = std::clamp(static_cast<float>((value - center) / spread), -bound, bound);
  return {static_cast<float>(spread), static_cast<float>(center)};
}

/// [B, 1, 1, ...]. One axis at a time, since one long sum of floats would lose digits.
tk::Tensor mean_of_each(tk::Tensor batch) {
  for (int64_t axis = batch.rank() - 1; axis > 1; --axis)
    batch = unsqueeze(mean(batch, {axis}), axis);
  return batch;
}

/// The same rule by operations, for one channel [B, 1, sizes...].
tk::Tensor normalize_batch(const Rule& rule, const tk::Tensor& batch) {
  if (rule.method == "window") {
    const double low = rule.window[0];
    const double high = rule.window[1];
    return clamp((batch - (high + low) / 2) / ((high - low) / 2), -1, 1);
  }
  if (rule.method != "zscore") return batch;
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
    for (size_t channel = 0; channel < rules_.size(); ++channel) {
      warn_of_other_units<T>(rules_[channel], values.subspan(channel * size, size), sample);
      const auto undo = normalize<T>(rules_[channel], values.subspan(channel * size, size),
                                     result.data() + channel * size);
      to_pixels.insert(to_pixels.end(), undo.begin(), undo.end());
    }
    sample.set("to_pixels", tk::Tensor::from(to_pixels, {std::ssize(rules_), 2}));
    return result.tensor();
  }

  std::vector<Rule> rules_;
};

}  // namespace

TK_PLUGIN(tk::transform<Intensity>("intensity"))
