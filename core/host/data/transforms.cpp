#include "host/data/transforms.hpp"

namespace toolkit {

Transforms::Transforms(Session& session, const Recipe& recipe, const Json& description) {
  for (const Json& entry : recipe.entries("transforms")) {
    transforms_.emplace_back(session, entry, description);
    when_.push_back(entry["when"]);
  }
}

std::vector<Record> Transforms::apply(const Record& sample, const Moment& moment) const {
  std::vector<Record> samples{sample};
  for (int64_t stage = 0; stage < std::ssize(transforms_); ++stage) {
    if (when_[stage] == (moment.training ? "eval" : "train")) continue;
    std::vector<Record> made;
    for (int64_t i = 0; i < std::ssize(samples); ++i) {
      std::ranges::move(transforms_[stage].apply(samples[i], moment / stage / i),
                        std::back_inserter(made));
    }
    samples = std::move(made);
  }
  return samples;
}

}  // namespace toolkit
