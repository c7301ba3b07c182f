#include "host/infer/detector_choice.hpp"

#include "host/base/address.hpp"
#include "host/plugin/kinds.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

/// The filter, made without a source so that it says which pretrained detectors would suit.
class DetectorAdvice : public Instance {
 public:
  DetectorAdvice(Session& session, const Recipe& recipe, Json description)
      : Instance(session, "filter", recipe.text("detector.filter")) {
    description.erase("detectors");  // A checkpoint's description may name nothing to fetch.
    create({{"class", recipe.at("detector.class")}}, description);
    detectors_ = description.value("detectors", Strings());
  }
  const Strings& detectors() const { return detectors_; }

 private:
  Strings detectors_;
};

/// A recipe has made the word a path.
bool is_detector_word(const fs::path& source, const char* word) {
  return source.filename() == word && !is_remote(source) && !is_present(source);
}

fs::path own_detector(Session& session, const fs::path& origin, bool is_needed) {
  fs::path folder = run_layout::of_checkpoint(origin).value_or(origin.parent_path()) / kOwnDetector;
  if (is_folder(folder) && run_layout::weights_at(folder) != folder) return folder;
  const std::string message = fmt::format(
      "{}: it goes with a detector of its own, but {} holds none; finish the run with "
      "toolkit-train --resume, or give --detector PATH, or --detector none",
      origin.string(), folder.string());
  if (is_needed) throw InputError("{}", message);
  session.reporter().warn("{}", message);
  return {};
}

/// The first of the filter's that can be had.
fs::path pretrained_detector(Session& session, const Recipe& recipe, const Json& description,
                             bool is_asked_for) {
  const Strings detectors = DetectorAdvice(session, recipe, description).detectors();
  if (detectors.empty() && is_asked_for) {
    throw InputError(
        "--detector auto: no pretrained detector is known to find these objects; give one, or name "
        "their class with --set detector.class=NAME");
  }
  Strings causes;
  for (const std::string& detector : detectors) {
    try {
      fs::path place = run_layout::fetch_weights(session, detector);
      session.reporter().info("Finding boxes with {}{}", detector,
                              causes.empty() ? "" : " instead; " + join(causes, "; "));
      return place;
    } catch (const InputError& error) {
      causes.emplace_back(error.what());
    }
  }
  if (is_asked_for) throw InputError("--detector auto: {}", join(causes, "; "));
  if (!causes.empty()) {
    session.reporter().warn("there is no detector, so images must be cropped to one object: {}",
                            join(causes, "; "));
  }
  return {};
}

fs::path choose_detector(Session& session, const Recipe& recipe, const Json& description,
                         const fs::path& origin, DetectorFallback fallback) {
  const std::string given = recipe.text("detector.source");
  if (is_detector_word(given, "none")) return {};
  const bool is_auto = is_detector_word(given, "auto");
  if (!given.empty() && !is_auto) return run_layout::fetch_weights(session, given);
  if (!is_auto && (fallback == DetectorFallback::kNone || !description.contains("skeleton")))
    return {};
  const bool takes_any = fallback == DetectorFallback::kAny;
  if (recipe.get<bool>("detector.train") && !origin.empty())
    return own_detector(session, origin, is_auto || takes_any);
  if (is_auto || (takes_any && recipe.get<bool>("detector.by_default")))
    return pretrained_detector(session, recipe, description, is_auto);
  return {};
}

}  // namespace

Recipe with_detector(Session& session, const Recipe& recipe, const Json& description,
                     const fs::path& origin, DetectorFallback fallback) {
  const fs::path source = choose_detector(session, recipe, description, origin, fallback);
  Json tree = recipe.tree();
  tree["detector"]["source"] = source.empty() ? Json() : Json(source.string());
  return {tree, session.registry()};
}

Recipe with_detector(Session& session, const TrainedNetwork& trained, DetectorFallback fallback) {
  Json description = trained.description();
  // Weights that come without a dataset get their skeleton from the model's options.
  if (!description.contains("skeleton") && trained.recipe().at("model").contains("skeleton"))
    description = Model(session, trained.recipe().at("model"), description).description();
  return with_detector(session, trained.recipe(), description, trained.origin(), fallback);
}

}  // namespace toolkit
