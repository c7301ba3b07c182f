#pragma once

#include <functional>

#include "host/run/trained.hpp"

namespace toolkit {

/// Predicts for the frames of a camera or an address until that ends or the session is stopped, and
/// hands `take` each result as JSON. Files are written only if `output` has a folder.
void predict_stream(Session& session, const NetworkSource& source, const std::string& address,
                    const OutputRequest& output, const std::function<void(const Json&)>& take);

}  // namespace toolkit
