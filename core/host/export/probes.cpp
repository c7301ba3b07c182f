#include "host/export/probes.hpp"

#include <array>
#include <numeric>

#include "host/base/error.hpp"
#include "host/base/random.hpp"
#include "host/recipe/training_crop.hpp"

namespace toolkit {
namespace {

constexpr size_t kMostAxes = 3;
constexpr std::array<int64_t, 5> kBatches{2, 1, 3, 5, 4};
/// The amounts of padding take only a few values, so with few probes a wrong formula fits by
/// chance.
constexpr int64_t kFreeSizeProbes = 32;
/// From this on, a few units make a size that can be halved often.
constexpr int64_t kLargeUnit = 8;
/// The last picture is this much larger, so that even its coarsest maps grow.
constexpr std::array<int64_t, 2> kGrowth{512, 384};

}  // namespace

std::vector<std::vector<int64_t>> InputForm::probes() const {
  const size_t count = sizes.empty() ? kFreeSizeProbes : batch == 0 ? kBatches.size() : 1;
  std::vector<std::vector<int64_t>> shapes;
  for (size_t probe = 0; probe < count; ++probe) {
    std::vector<int64_t>& shape = shapes.emplace_back();
    shape = {batch == 0 ? kBatches.at(probe % kBatches.size()) : batch, channels};
    shape.insert(shape.end(), sizes.begin(), sizes.end());
    for (size_t axis = 0; sizes.empty() && axis < axes; ++axis) {
      const RandomKey key = RandomKey() / static_cast<int64_t>(axis);
      const auto among = [&](const char* purpose, int64_t choices) {
        return (key / purpose).permuted(static_cast<int64_t>(probe), kFreeSizeProbes) % choices;
      };
      if (resized_to > 0) {  // From smaller than that to several times as large.
        shape.push_back(2 + among("eighths", kFreeSizeProbes) * (resized_to / 8 + 4) +
                        among("more", 4));
        continue;
      }
      int64_t units =
          multiple < kLargeUnit ? 64 + among("units", kFreeSizeProbes) : 2 + among("units", 7);
      if (axes == kGrowth.size() && probe + 1 == count) units += kGrowth.at(axis) / multiple;
      shape.push_back(units * multiple - (any_size ? among("short by", multiple) : 0));
    }
  }
  return shapes;
}

Strings InputForm::axis_names() const {
  const Strings spatial{"depth", "height", "width"};
  Strings names{"batch", "channels"};
  names.insert(names.end(), spatial.end() - static_cast<int64_t>(axes), spatial.end());
  return names;
}

std::vector<InputForm> input_forms(const Json& description, int64_t batch, bool resizes) {
  if (!member(description, "channels").is_number_integer())
    throw InputError("its input must be an image, and nothing describes that image's channels");
  InputForm form{.batch = batch,
                 .channels = description.value("input_channels", description["channels"])};
  for (const int64_t multiple : size_multiples(description))
    form.multiple = std::lcm(form.multiple, multiple);
  const Json& size = member(description, "input_size");
  if (!size.is_null()) (size.is_array() ? size : Json::array({size})).get_to(form.sizes);
  form.axes = description.value("axes", std::max<size_t>(form.sizes.size(), 2));
  if (form.sizes.size() == 1) form.sizes.resize(form.axes, form.sizes[0]);
  if (form.axes > kMostAxes || form.multiple < 1 ||
      (!form.sizes.empty() && form.sizes.size() != form.axes)) {
    throw InputError("input_size must be one size, or one for each of the {} axes",
                     std::min(form.axes, kMostAxes));
  }
  if (resizes) {
    form.resized_to = form.sizes.empty() ? kGrowth[0] : std::ranges::max(form.sizes);
    form.sizes.clear();
    form.multiple = 1;
  }

  std::vector<InputForm> forms;
  for (const int64_t fixed : batch == 0 ? std::vector<int64_t>{0, 1} : std::vector{batch}) {
    form.batch = fixed;
    if (form.sizes.empty() && form.multiple > 1) forms.emplace_back(form).any_size = true;
    forms.push_back(form);
  }
  return forms;
}

}  // namespace toolkit
