#pragma once

#include "host/data/splits.hpp"

namespace toolkit {

/// The error of training samples that hold no box, mask or joint at all, from which a network would
/// learn to find nothing. Reads until it meets one, which is nearly always among the first few.
std::optional<Problem> lack_of_objects(Session& session, const Recipe& recipe,
                                       const Dataset& dataset, const Subset& samples);

/// Throws that error, which --skip-bad cannot mend.
void require_objects(Session& session, const Recipe& recipe, const Dataset& dataset,
                     const Subset& samples);

}  // namespace toolkit
