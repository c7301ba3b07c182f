#include "host/data/pixel_survey.hpp"

#include <cmath>

#include "host/data/pixel_range.hpp"
#include "host/record/pixels.hpp"
#include "host/weights/foreign.hpp"
#include "host/weights/run_layout.hpp"

namespace toolkit {
namespace {

struct ReadingLimit {
  int64_t images;
  int64_t bytes;
};
/// While all images are of 8 bits, which leaves only their bands to count; and once one is not.
constexpr ReadingLimit kGlance{16, int64_t{32} << 20};
constexpr ReadingLimit kRangeSurvey{500, int64_t{1} << 30};

/// Some images of one type and one number of bands.
struct ImageGroup {
  int64_t count = 0;
  std::vector<ValueExtent> bands;
};
using ImageGroups = std::map<std::pair<int64_t, std::string>, ImageGroup>;

std::string pixel_type_name(const Record& sample) {
  if (!is_unscaled(sample)) return "uint8";
  const at::ScalarType type = sample.image()->tensor.scalar_type();
  return type == at::kUInt16 ? "uint16" : type == at::kShort ? "int16" : "float32";
}

/// One that cannot be read is passed over here, and reported when it is needed.
Record sample_or_nothing(const Dataset& dataset, const std::string& split, int64_t index) try {
  return dataset.get(split, index);
} catch (const Error& error) {
  if (error.status() == TK_CANCELLED) throw;
  return {};
}

ImageGroups survey_images(Session& session, const Recipe& recipe, const Dataset& dataset) {
  const Strings splits = dataset.splits();
  if (splits.empty() || recipe.text("data.path").empty()) return {};
  const auto own = std::ranges::find(splits, recipe.text("data.train_split"));
  const std::string& split = own != splits.end() ? *own : splits.front();
  const int64_t size = dataset.size(split);

  ImageGroups groups;
  ReadingLimit limit = kGlance;
  for (int64_t i = 0, bytes = 0; i < std::min(size, limit.images) && bytes < limit.bytes; ++i) {
    session.throw_if_stopped();
    const Record sample =
        sample_or_nothing(dataset, split, (RandomKey() / "pixels").permuted(i, size));
    bytes += sample.bytes();
    if (sample.image() == nullptr || sample.image()->tensor.dim() != 3) continue;
    const int64_t bands = sample.image()->tensor.size(0);
    ImageGroup& group = groups[{bands, pixel_type_name(sample)}];
    ++group.count;
    if (!is_unscaled(sample)) continue;
    limit = kRangeSurvey;
    group.bands.resize(bands);
    const at::Tensor values = pixel_values(sample);
    for (int64_t band = 0; band < bands; ++band) group.bands[band].add(values[band]);
  }
  return groups;
}

int64_t commonest_band_count(const ImageGroups& groups) {
  std::map<int64_t, int64_t> images;
  for (const auto& [kind, group] : groups) images[kind.first] += group.count;
  return std::ranges::max_element(images, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

/// The range of the weights that the run starts from, unless these images are in other units.
Json pretrained_range(Session& session, const Recipe& recipe, int64_t channels,
                      const std::vector<ValueExtent>& bands) {
  if (recipe.text("weights").empty()) return nullptr;
  const std::string origin =
      run_layout::weights_at(run_layout::fetch_weights(session, recipe.text("weights")));
  const Json description = load_any_weights(session, origin).description;
  if (member(description, "channels") != channels || !pixel_scale(description)) return nullptr;
  if (range_suits(description["pixel_range"], bands)) return description["pixel_range"];
  session.reporter().warn(
      "{} was trained on pixel values of another range, {}, so these images get their own", origin,
      to_text(description["pixel_range"]));
  return nullptr;
}

Json describe_own_pixels(Session& session, const Recipe& recipe, const Dataset& dataset) {
  const ImageGroups groups = survey_images(session, recipe, dataset);
  Json pixels{{"pixel_type", "uint8"}};
  if (groups.empty()) return pixels;
  // A dataset that reads files cannot know their bands, and says 3. Any other count is meant.
  const int64_t bands = commonest_band_count(groups);
  const int64_t declared = dataset.description().value("channels", bands);
  if (declared != 3 && declared != bands) return Json::object();
  const int64_t channels = bands == 1 ? declared : bands;
  pixels["channels"] = channels;

  const ImageGroup* deep = nullptr;
  for (const auto& [kind, group] : groups) {
    if (kind.first != bands || group.bands.empty() ||
        (deep != nullptr && deep->count >= group.count))
      continue;
    deep = &group;
    pixels["pixel_type"] = kind.second;
  }
  if (deep == nullptr || !recipe.at("data.pixel_range").empty()) return pixels;
  const Json inherited = pretrained_range(session, recipe, channels, deep->bands);
  pixels["pixel_range"] = inherited.is_null() ? Json(choose_range(deep->bands)) : inherited;
  return pixels;
}

Json describe_trained_pixels(const Json& trained) {
  Json pixels{{"pixel_type", trained.value("pixel_type", kRgb8)}};
  if (pixels["pixel_type"] != kRgb8) pixels["channels"] = trained["channels"];
  if (trained.contains("pixel_range")) pixels["pixel_range"] = trained["pixel_range"];
  return pixels;
}

}  // namespace

Json describe_pixels(Session& session, const Recipe& recipe, const Dataset& dataset,
                     const Json& trained) {
  if (dataset.description().value("axes", 2) != 2) return Json::object();
  Json pixels = trained.contains("channels") ? describe_trained_pixels(trained)
                                             : describe_own_pixels(session, recipe, dataset);
  if (const Json& given = recipe.at("data.pixel_range"); !given.empty())
    pixels["pixel_range"] = given;
  Json whole = dataset.description();
  whole.update(pixels);
  if (pixel_scale(whole)) session.reporter().info("{}", pixel_summary(whole));
  return pixels;
}

}  // namespace toolkit
