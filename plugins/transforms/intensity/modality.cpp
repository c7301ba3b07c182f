#include "modality.hpp"

namespace intensity {

using common::Units;

Modality::Modality(const tk::Node& statistics, bool minds_units, bool refuses)
    : name_(statistics["modality"].as_or<std::string>("")),
      is_sure_of_units_(statistics["hounsfield"].as_or(false)),
      refuses_(refuses) {
  if (minds_units)
    units_ = statistics["hounsfield"].as_or(true) ? Units::kHounsfield : Units::kOther;
}

void Modality::check(const std::vector<float>& some, const std::string& tag,
                     const tk::Record& sample) const {
  const auto object = [&](bool is_sure, const auto&... parts) {
    const std::string path = sample.text("path");
    const std::string message = tk::concat(path.empty() ? "the input" : path, ": ", parts...);
    if (!is_sure || !refuses_) return tk::log(TK_WARNING, message);
    throw tk::BadInput(message,
                       ". To go on anyway, add --set transforms.intensity.any_modality=true");
  };
  if (const std::string own = common::modality_named(tag);
      !own.empty() && !name_.empty() && own != name_)
    return object(true, "its modality is ", own, ", and the network was trained on ", name_);

  // Only DICOM states its modality and its units, so the values must show those of other files. A
  // labelled case is data that the user vouches for.
  const bool is_input = !sample.has("mask") && tag.empty();
  const Units units = common::units_of(some);
  if (name_ == "MR" && units == Units::kHounsfield && tag.empty())
    return object(is_input, "its values are those of CT, and the network was trained on MR");
  if (units_ == Units::kUnclear || units == Units::kUnclear || units == units_) return;
  const auto [lowest, highest] = std::ranges::minmax(some);
  object(is_input && is_sure_of_units_, "its values, from ", lowest, " to ", highest,
         units == Units::kOther
             ? ", are not in Hounsfield units, which the network expects; if it is CT, convert "
               "them, as by subtracting 1024 if the scan lost its intercept"
             : ", are in Hounsfield units, but the training data's were not; convert "
               "them as those were");
}

}  // namespace intensity
