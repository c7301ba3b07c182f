// What a network is calibrated on for int8.
#pragma once

#include <functional>
#include <optional>

#include "host/data/splits.hpp"
#include "host/infer/inputs.hpp"
#include "host/run/trained.hpp"

namespace toolkit {

/// Images, volumes or videos, as prediction would get them. Those that cannot be read are left out.
struct CalibrationData {
  /// Returns whether it wants another frame of the same video.
  using Take = std::function<bool(const Record& source)>;

  std::string name{};  ///< For messages, as "the training split".
  int64_t count = 0;
  std::function<void(int64_t index, const Take& take)> read{};

  /// The same data, with each source changed.
  CalibrationData through(std::function<Record(const Record&)> change) const;
};

/// What the network trained on, if that is on this machine and can be opened.
std::optional<CalibrationData> training_data_of(Session& session, const TrainedNetwork& trained);

/// The session and the dataset must outlive the result.
CalibrationData calibration_samples(Session& session, const Dataset& dataset, const Subset& subset,
                                    std::string name);

/// The session must outlive the result. `description` is the network's.
CalibrationData calibration_files(Session& session, std::vector<InputFile> files,
                                  const Json& description);

}  // namespace toolkit
