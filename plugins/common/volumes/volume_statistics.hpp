#pragma once

#include <span>
#include <string>
#include <vector>

#include "common/volumes/grid.hpp"
#include "toolkit/sdk/node.hpp"

namespace common {

/// What a scan's values show of their units. A small part of a CT may show nothing.
enum class Units : uint8_t { kHounsfield, kOther, kUnclear };
Units units_of(std::span<const float> values);

/// DICOM's name of the modality that a channel's name speaks of, such as "MR" for "T2w"; or "".
std::string modality_named(const std::string& name);

/// Chooses a spacing and a way to normalise each channel from some samples.
class VolumeStatistics {
 public:
  explicit VolumeStatistics(std::vector<std::string> modalities)
      : modalities_(std::move(modalities)) {}

  void add(const tk::Record& sample);
  size_t count() const { return count_; }

  /// Writes "spacing" and "intensity", as docs/records.md gives them.
  void describe(const tk::NodeWriter& statistics) const;

 private:
  struct Channel {
    std::vector<float> labelled;  ///< Some values inside the classes.
    size_t with_air = 0;          ///< Samples whose values look like Hounsfield units.
    size_t in_other_units = 0;
  };

  void describe_channel(const Channel& channel, const std::string& modality,
                        const tk::NodeWriter& choice) const;

  std::vector<std::string> modalities_;
  size_t count_ = 0;
  std::vector<Channel> channels_;
  std::array<std::vector<double>, 3> spacings_;
};

}  // namespace common
