// What planners share: the situation, the plan, and a run's length and schedule.
#pragma once

#include <optional>
#include <string>

#include "toolkit/sdk.hpp"
#include "toolkit/sdk/geometry.hpp"

namespace common {

/// What toolkit/abi/planner.h calls so. Keys are a recipe's, with their dots.
class Situation {
 public:
  explicit Situation(tk::Node node) : node_(std::move(node)) {}

  tk::Node operator[](const std::string& key) const;
  /// Whether the user has set that key, even to nothing, or one below it.
  bool is_given(const std::string& key) const;
  /// The key's value without a plan.
  tk::Node value(const std::string& key) const { return (*this)["recipe." + key]; }
  bool can_fetch(const std::string& weights) const;

  bool has_gpu() const { return (*this)["machine.device"].as<std::string>() == "gpu"; }
  double samples() const { return (*this)["samples"].as<double>(); }
  std::optional<double> budget() const;
  /// For a network that shares its command with a detector.
  Situation with_half_the_budget() const;
  /// A rough figure that does not depend on timing, so that a plan is the same each time.
  double gigaflops() const;

 private:
  tk::Node node_;
  double share_of_budget_ = 1;
};

class Plan {
 public:
  explicit Plan(const tk::NodeWriter& plan) : plan_(plan) {}

  void choose_plugin(const std::string& name) const { plan_.set("plugin", name); }
  template <class T>
  void set(const std::string& key, const T& value) const {
    plan_["recipe"].set(key, value);
  }
  void switch_off(const std::string& key) const { plan_["recipe"][key]; }
  /// For toolkit-data plan --json.
  template <class T>
  void summarize(const std::string& key, const T& value) const {
    plan_["summary"].set(key, value);
  }
  /// For a key, or a group of keys.
  template <class... Parts>
  void because(const std::string& key, const Parts&... parts) const {
    plan_["reasons"].set(key, tk::concat(parts...));
  }

 private:
  tk::NodeWriter plan_;
};

/// The value that `share` of them do not exceed. There is at least one.
double quantile(std::vector<double> values, double share);

/// The sizes of the samples' images; empty unless all are two-dimensional.
std::vector<tk::Size> image_sizes(const std::vector<tk::Record>& samples);

/// The size of about that many pixels and that width over height, in those multiples.
tk::Size size_of_area(double pixels, double aspect, int64_t multiple = 32);

/// How many samples a run is to see if nothing else says.
double usual_length(const Situation& situation);

/// The most pixels that an input may have if the run is to see `samples` in its budget, or without
/// one in a time that most would wait. `cost` is the GFLOP of training on a million pixels.
double affordable_pixels(const Situation& situation, double cost, double samples);

/// The GFLOP that the run can spend: in its budget, or without one in a time that most would wait.
double affordable_work(const Situation& situation);

/// Plans the batch, and returns its size. A CPU gets `least` if its memory allows.
int64_t plan_batch(const Situation& situation, const Plan& plan, tk::Size input, int64_t least = 4);

/// Mixed precision on a GPU, unless the user has set a precision.
void plan_precision(const Situation& situation, const Plan& plan);

struct Rates {
  double peak;  ///< For a batch of 4.
  double backbone_factor;
  double weight_decay;
  double clip_norm;
  const char* optimizer = "adamw";
  double layer_decay = 1;
};

/// Those, unless the user has set a rate or an optimiser, which then go with the plugin's own.
void plan_optimizer(const Situation& situation, const Plan& plan, const Rates& rates,
                    int64_t batch);

/// Plans the epochs, the rate's course, the averaging and the validations. Returns the epochs.
/// `cost` is the GFLOP of training on one sample, and validating one takes that many `windows` of
/// its size.
int64_t plan_length(const Situation& situation, const Plan& plan, double cost, double windows = 1);

}  // namespace common
