#include "host/graph/destination.hpp"

#include "host/kernels/layout.hpp"

namespace toolkit {
namespace {

bool concatenates_channels(const Recording& recording, const Step& step) {
  const auto is_batch = [&](int value) { return recording.values[value].is_float_batch(); };
  if (step.operation.operator_name() != c10::OperatorName("aten::cat", "") ||
      !is_batch(step.results.front()) || !std::ranges::all_of(step.operands[0].values, is_batch)) {
    return false;
  }
  const int64_t axis = step.operands[1].constant.toInt();
  return axis == 1 || axis == 1 - std::ssize(recording.values[step.results.front()].sizes);
}

}  // namespace

at::Tensor Destination::in(std::vector<at::Tensor>& values) const {
  at::Tensor& all = values[whole];
  if (!all.defined()) all = kernels::empty_channels_last(sizes);
  return channels == sizes[1] ? all : all.narrow(1, first_channel, channels);
}

Destinations::Destinations(const Recording& recording, const std::set<int>& movable) {
  for (const Step& step : recording.steps) {
    if (!concatenates_channels(recording, step)) continue;
    const int whole = step.results.front();
    const std::vector<int>& parts = step.operands[0].values;
    std::vector<Copy> copies;
    int64_t first = 0;
    for (const int part : parts) {
      const Destination place{whole, recording.values[whole].sizes, first,
                              recording.values[part].sizes[1]};
      first += place.channels;
      if (!movable.contains(part) || !destinations_.emplace(part, place).second)
        copies.push_back({part, place});
    }
    if (copies.size() < parts.size()) copies_[whole] = std::move(copies);
  }
  for (const int value : movable) {
    const std::vector<int64_t>& sizes = recording.values[value].sizes;
    destinations_.emplace(value, Destination{value, sizes, 0, sizes[1]});
  }
}

const std::vector<Copy>* Destinations::copies_for(const Step& step) const {
  const auto found = step.results.empty() ? copies_.end() : copies_.find(step.results.front());
  return found == copies_.end() ? nullptr : &found->second;
}

}  // namespace toolkit
