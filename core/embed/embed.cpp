#include "toolkit/embed.h"

#include "host/base/threads.hpp"
#include "host/data/open.hpp"
#include "host/infer/sources.hpp"
#include "host/jobs/predicting.hpp"
#include "host/manifest/registry.hpp"
#include "host/plugin/sized.hpp"
#include "host/plugin/tensors.hpp"
#include "host/record/pixels.hpp"
#include "host/run/trained.hpp"
#include "host/storage/hub.hpp"
#include "host/weights/run_layout.hpp"
#include "input.hpp"

template <>
inline constexpr size_t toolkit::kFirstSize<tk_network_options> =
    offsetof(tk_network_options, precision);

namespace toolkit::embed {
namespace {

std::string& last_error() {
  thread_local std::string message;
  return message;
}

template <class Body>
tk_status status_of(const Body& body) noexcept {
  try {
    body();
    return TK_OK;
  } catch (...) {
    const Error error = current_error();
    last_error() = error.what();
    return error.status();
  }
}

Strings strings_of(const char* const* list) {
  Strings strings;
  for (; list != nullptr && *list != nullptr; ++list) strings.emplace_back(*list);
  return strings;
}

std::vector<fs::path> search_path_of(const tk_network_options& options) {
  const Strings folders = strings_of(options.plugin_path);
  return plugin_search_path({folders.begin(), folders.end()});
}

NetworkSource source_of(const tk_network_options& options) {
  std::vector<Setting> settings;
  std::vector<fs::path> others;
  for (const std::string& text : strings_of(options.settings)) {
    if (constexpr std::string_view kOther = "checkpoint="; text.starts_with(kOther)) {
      others.emplace_back(text.substr(kOther.size()));
    } else {
      settings.push_back(parse_setting(text));
    }
  }
  for (const auto& [key, value] :
       {std::pair{"eval.precision", options.precision}, {"device", options.device}}) {
    if (value != nullptr && *value != '\0')
      settings.push_back(parse_setting(fmt::format("{}={}", key, value)));
  }
  NetworkSource source{options.checkpoint != nullptr ? options.checkpoint : "",
                       options.plugin != nullptr ? options.plugin : "", to_tree(settings)};
  source.others = std::move(others);
  if (source.checkpoint.empty() == source.plugin.empty())
    throw InputError("the options must name either a checkpoint or a plugin");
  return source;
}

NetworkSource fetch_if_on_hub(Session& session, NetworkSource source) {
  if (source.checkpoint.string().starts_with(kHubPrefix))
    source.checkpoint = run_layout::fetch_weights(session, source.checkpoint);
  return source;
}

/// Throws for the settings that act only on files.
void require_usable(const Recipe& recipe, const Json& user) {
  const fs::path detector = recipe.text("detector.source");
  if (lowercase(detector.extension()) == ".json")
    throw InputError("detector.source must be a checkpoint here; give known boxes with each input");
  for (const auto& [name, value] : member(user, "predict").items()) {
    if (value.is_null() || recipe.at("codec").contains(name)) continue;
    if (name != "score_threshold" || detector.empty())
      throw InputError("predict.{} acts only on this network's writers, and none runs here", name);
  }
}

class CallbackReporter : public Reporter {
 public:
  explicit CallbackReporter(const tk_network_options& options)
      : log_(options.log), data_(options.log_data) {}

  void log(Level level, const std::string& message) override {
    if (log_ == nullptr || level == Level::kDetail) return;
    const std::lock_guard lock(mutex_);
    log_(data_, level == Level::kWarning ? TK_WARNING : TK_INFO, message.c_str());
  }
  void progress(const Progress& /*progress*/) override {}

 private:
  decltype(tk_network_options::log) log_;
  void* data_;
  std::mutex mutex_;
};

/// toolkit-predict's way from a source to its prediction, kept open.
class OpenNetwork {
 public:
  OpenNetwork(const tk_network_options& options, const NetworkSource& source)
      : registry_(search_path_of(options)),
        reporter_(options),
        session_(registry_, reporter_, never_),
        trained_(session_, fetch_if_on_hub(session_, source)),
        predicting_(session_, trained_, source.user,
                    {.detector = DetectorFallback::kOwn, .stores_calibration = false}),
        frozen_(predicting_.network, PredictorOptions::from(predicting_.recipe)) {
    require_usable(predicting_.recipe, source.user);
  }

  const Json& description() const { return predicting_.description(); }

  Record predict(const tk_input& input) const {
    set_own_compute_threads(predicting_.recipe.get<int64_t>("threads"));
    return with_plain_arrays(predict_one(session_, predicting_.recipe, frozen_,
                                         attach(checked_source(input), input),
                                         predicting_.companions->combine()));
  }

  std::vector<Record> predict(const std::vector<tk_input>& inputs) const {
    set_own_compute_threads(predicting_.recipe.get<int64_t>("threads"));
    // All are checked first, so that a tracker takes none of the frames of a batch that is refused.
    std::vector<Record> sources;
    for (const tk_input& input : inputs) {
      try {
        sources.push_back(checked_source(input));
      } catch (const InputError& error) {
        throw InputError("input {} of the batch, from 0: {}", sources.size(), error.what());
      }
    }
    for (size_t i = 0; i < inputs.size(); ++i)
      sources[i] = attach(std::move(sources[i]), inputs[i]);
    std::vector<Record> predictions;
    run_inference(session_, predicting_.recipe, frozen_,
                  {.label = "",
                   .count = std::ssize(sources),
                   .load = [&](int64_t index) { return sources[index]; },
                   .on_prediction =
                       [&](const Record& /*source*/, const Record& prediction) {
                         predictions.push_back(with_plain_arrays(prediction));
                       },
                   .combine = predicting_.companions->combine()});
    return predictions;
  }

 private:
  static Record with_plain_arrays(Record prediction) {
    for (Field& field : prediction.fields) field.tensor = field.tensor.contiguous();
    return prediction;
  }

  Record checked_source(const tk_input& input) const {
    Record source = source_from(input, description());
    require_fit(source, description());
    Session own(session_, session_.reporter());  // Its warnings are of this call alone.
    fit_pixels(own, source, description());
    report_problems(own, /*skip_bad=*/true);
    if (input.boxes != nullptr && !description().contains("skeleton"))
      throw InputError("boxes are for networks that look into them, as those for poses do");
    return source;
  }

  /// With what the networks before this one find.
  Record attach(Record source, const tk_input& input) const {
    if (input.boxes == nullptr && predicting_.first_stage)
      source = predicting_.first_stage->attach(source);
    return predicting_.companions->attach(std::move(source));
  }

  Registry registry_;
  CallbackReporter reporter_;
  std::atomic<bool> never_ = false;
  mutable Session session_;
  TrainedNetwork trained_;
  Predicting predicting_;
  FrozenGraph frozen_;
};

}  // namespace
}  // namespace toolkit::embed

using namespace toolkit;
using namespace toolkit::embed;

struct tk_network {
  OpenNetwork open;
  std::string description = to_text(open.description());
  Strings classes = open.description().value("classes", Strings());
};

struct tk_prediction {
  Record record;
};

const char* tk_last_error() { return last_error().c_str(); }

tk_status tk_network_open(const tk_network_options* options, tk_network** network) {
  return status_of([&] {
    if (options == nullptr || network == nullptr)
      throw InputError("tk_network_open: an argument is null");
    const tk_network_options whole = sized_copy<InputError>(*options, "the tk_network_options");
    // Opening sets the process's threads and kernels.
    static std::mutex mutex;
    const std::lock_guard lock(mutex);
    *network = new tk_network{{whole, source_of(whole)}};
  });
}

void tk_network_close(tk_network* network) { delete network; }

const char* tk_network_class(const tk_network* network, size_t index) {
  return index < network->classes.size() ? network->classes[index].c_str() : nullptr;
}

const char* tk_network_description(const tk_network* network) {
  return network->description.c_str();
}

tk_status tk_network_predict(const tk_network* network, const tk_input* input,
                             tk_prediction** prediction) {
  return status_of([&] {
    if (network == nullptr || input == nullptr || prediction == nullptr)
      throw InputError("tk_network_predict: an argument is null");
    *prediction =
        new tk_prediction{network->open.predict(sized_copy<InputError>(*input, "the tk_input"))};
  });
}

tk_status tk_network_predict_batch(const tk_network* network, const tk_input* const* inputs,
                                   size_t count, tk_prediction** predictions) {
  return status_of([&] {
    if (network == nullptr || (count > 0 && (inputs == nullptr || predictions == nullptr)))
      throw InputError("tk_network_predict_batch: an argument is null");
    std::vector<tk_input> whole;
    for (const tk_input* input : std::span(inputs, count)) {
      if (input == nullptr) throw InputError("tk_network_predict_batch: an input is null");
      whole.push_back(sized_copy<InputError>(*input, "a tk_input"));
    }
    std::vector<std::unique_ptr<tk_prediction>> made;
    for (Record& record : network->open.predict(whole))
      made.push_back(std::make_unique<tk_prediction>(tk_prediction{std::move(record)}));
    for (size_t i = 0; i < made.size(); ++i) predictions[i] = made[i].release();
  });
}

void tk_prediction_free(tk_prediction* prediction) { delete prediction; }

bool tk_prediction_at(const tk_prediction* prediction, size_t index, tk_array* array) {
  if (!is_sized(*array)) last_error() = "the tk_array has a wrong struct_size";
  if (!is_sized(*array) || index >= prediction->record.fields.size()) return false;
  const Field& field = prediction->record.fields[index];
  array->name = field.name.c_str();
  array->data = field.tensor.const_data_ptr();
  array->shape = field.tensor.sizes().data();
  array->rank = field.tensor.sizes().size();
  array->dtype = to_dtype(field.tensor.scalar_type());
  array->reserved = 0;
  return true;
}
