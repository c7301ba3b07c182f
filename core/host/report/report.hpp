// report.html, and the table of samples that may go with it.
#pragma once

#include <string>

#include "host/base/json.hpp"
#include "host/base/text.hpp"

namespace toolkit {

/// Any part may be null.
struct Report {
  std::string title;
  Strings summary{};  ///< Sentences that say what was trained or scored.
  Json recipe{};
  Json description{};  ///< The dataset's.
  Json curves{};       ///< What `History::charts` gives.
  Json scores{};
  Json review{};  ///< What `Review::result` gives.
};

std::string to_html(const Report& report);

/// A row for each of a review's samples. A spreadsheet takes no cell for a formula.
std::string to_csv(const Json& review);

}  // namespace toolkit
