#pragma once

#include "plans.hpp"

namespace nnunet_results {

/// Sets the transforms of prediction, and the statistics that they go by. Each channel's rule is
/// `copies` times in a row.
void import_preprocessing(const tk::Node& documents, const Configuration& configuration,
                          size_t copies, const tk::NodeWriter& checkpoint);

/// The names of dataset.json's channels.
tk::Node channel_names(const tk::Node& dataset);

}  // namespace nnunet_results
