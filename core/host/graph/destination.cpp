#include "host/graph/destination.hpp"

#include "host/graph/fused.hpp"

namespace toolkit {

at::Tensor Destination::in(const Values& values) const {
  const at::Tensor& all = values[whole.value];
  return channels ? all.narrow(1, channels->begin, channels->size()) : all;
}

void Destination::fill_by(Action& action) const {
  action.fills = {whole};
  if (channels) action.bases = {whole.value};
}

Destinations::Destinations(const Recording& recording,
                           const std::vector<kernels::Encoding>& encodings,
                           const std::set<int>& movable)
    : encodings_(encodings) {
  for (const Step& step : recording.steps) {
    if (!concatenates_channels(recording, step)) continue;
    const int whole = step.results.front();
    const std::vector<int>& parts = step.operands[0].values;
    std::vector<Copy> copies;
    kernels::Range channels{0, 0};
    for (const int part : parts) {
      channels = {channels.end, channels.end + recording.values[part].sizes[1]};
      const Destination place{{whole, encodings[whole].type(), true}, channels};
      const bool fits = movable.contains(part) && encodings[part] == encodings[whole];
      if (!fits || !destinations_.emplace(part, place).second)
        copies.push_back({part, encodings[part], place});
    }
    if (copies.size() < parts.size() || !encodings[whole].is_float())
      copies_[whole] = std::move(copies);
  }
}

Destination Destinations::of(int value, bool channels_last) const {
  const auto found = destinations_.find(value);
  if (found != destinations_.end()) return found->second;
  return {{value, encodings_[value].type(), channels_last}};
}

const std::vector<Copy>* Destinations::copies_for(const Step& step) const {
  const auto found = step.results.empty() ? copies_.end() : copies_.find(step.results.front());
  return found == copies_.end() ? nullptr : &found->second;
}

}  // namespace toolkit
