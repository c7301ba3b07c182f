#pragma once

#include "host/data/splits.hpp"

namespace toolkit {

enum class SurveyExtent : uint8_t { kSome, kAll };

/// Some of the samples, the same ones every time, as toolkit/abi/planner.h has them. Those that
/// cannot be read are passed over.
std::vector<Record> survey_labels(Session& session, const Dataset& dataset, const Subset& samples,
                                  int64_t workers, SurveyExtent extent = SurveyExtent::kSome);

}  // namespace toolkit
