// The results of toolkit-plugins check and doctor, as text.
#pragma once

#include <string>

#include "host/base/json.hpp"

namespace toolkit::app {

std::string format_checks(const Json& report);
std::string format_diagnosis(const Json& report);

}  // namespace toolkit::app
