#include "host/network/network.hpp"

namespace toolkit {

Network::Network(Session& session, const Recipe& recipe, const Json& description)
    : description_(description),
      model_(session, recipe.at("model"), description, recipe.get<int64_t>("seed")),
      transforms_(session, recipe, model_.description()),
      flip_test_(recipe.at("codec.flip_test") == true) {
  if (!recipe.at("codec").is_null())
    codec_.emplace(session, recipe.at("codec"), model_.description());
  for (Json entry : recipe.entries("filters")) {
    if (entry.contains("score_threshold") && entry["score_threshold"].is_null())
      entry["score_threshold"] = recipe.at("predict.score_threshold");
    filters_.emplace_back(session, entry, model_.description());
  }
}

Model& Network::add_member(Session& session, const Recipe& recipe) {
  return members_.emplace_back(session, recipe.at("model"), description_);
}

std::vector<Record> Network::prepare(const Record& source, const StepContext& step_context,
                                     bool with_targets) const {
  std::vector<Record> samples = transforms_.apply(source, step_context);
  return with_targets ? encode(std::move(samples), step_context) : std::move(samples);
}

std::vector<Record> Network::encode(std::vector<Record> samples,
                                    const StepContext& step_context) const {
  for (int64_t i = 0; codec_ && i < std::ssize(samples); ++i) {
    try {
      samples[i] = codec_->encode(samples[i], step_context / "encode" / i);
    } catch (const Error& error) {
      throw_error(error.status(), fmt::format("{}: {}", samples[i].text("name"), error.what()));
    }
  }
  return samples;
}

Record Network::decode(const Record& sample, const Record& outputs) const {
  return codec_ ? codec_->decode(sample, outputs) : outputs;
}

Record Network::refine(const Record& source, std::optional<Record> prediction) const {
  Record result =
      codec_ && prediction ? codec_->refine(*prediction) : std::move(prediction).value_or(Record());
  for (const Filter& filter : filters_) result = filter.apply(source, std::move(result));
  return result;
}

}  // namespace toolkit
