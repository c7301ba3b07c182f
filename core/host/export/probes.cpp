#include "host/export/probes.hpp"

#include <array>

#include "host/base/error.hpp"

namespace toolkit {
namespace {

constexpr size_t kProbes = 5;
constexpr size_t kMostAxes = 3;
using ProbeTable = std::array<std::array<int64_t, kMostAxes>, kProbes>;

constexpr std::array<int64_t, kProbes> kBatches{2, 1, 3, 5, 4};
/// Halving these, up or down, soon gives both odd and even numbers.
constexpr ProbeTable kManyUnits{
    {{64, 97, 78}, {65, 64, 101}, {70, 83, 64}, {79, 74, 68}, {108, 92, 87}}};
/// For a large unit.
constexpr ProbeTable kFewUnits{{{2, 3, 5}, {3, 2, 4}, {5, 7, 2}, {4, 6, 7}, {7, 4, 3}}};
constexpr int64_t kLargeUnit = 8;
/// The last picture is this much larger, so that even its coarsest maps grow.
constexpr std::array<int64_t, 2> kGrowth{512, 384};

}  // namespace

std::vector<std::vector<int64_t>> InputForm::probes() const {
  std::vector<std::vector<int64_t>> shapes;
  for (size_t probe = 0; probe < (batch == 0 || sizes.empty() ? kProbes : 1); ++probe) {
    std::vector<int64_t>& shape = shapes.emplace_back();
    shape = {batch == 0 ? kBatches.at(probe) : batch, channels};
    shape.insert(shape.end(), sizes.begin(), sizes.end());
    for (size_t axis = 0; sizes.empty() && axis < axes; ++axis) {
      int64_t units = (multiple < kLargeUnit ? kManyUnits : kFewUnits).at(probe).at(axis);
      if (axes == kGrowth.size() && probe + 1 == kProbes) units += kGrowth.at(axis) / multiple;
      const int64_t short_by = any_size ? kManyUnits.at((probe + 1) % kProbes).at(axis) : 0;
      shape.push_back(units * multiple - short_by % multiple);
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

std::vector<InputForm> input_forms(const Json& description, int64_t batch) {
  if (!member(description, "channels").is_number_integer())
    throw InputError("its input must be an image, and nothing describes that image's channels");
  InputForm form{.batch = batch,
                 .channels = description["channels"],
                 .multiple = description.value("size_multiple", int64_t{1})};
  const Json& size = member(description, "input_size");
  if (!size.is_null()) (size.is_array() ? size : Json::array({size})).get_to(form.sizes);
  form.axes = description.value("axes", std::max<size_t>(form.sizes.size(), 2));
  if (form.sizes.size() == 1) form.sizes.resize(form.axes, form.sizes[0]);
  if (form.axes > kMostAxes || form.multiple < 1 ||
      (!form.sizes.empty() && form.sizes.size() != form.axes)) {
    throw InputError("input_size must be one size, or one for each of the {} axes",
                     std::min(form.axes, kMostAxes));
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
