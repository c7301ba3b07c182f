#include "host/infer/companions.hpp"

#include "host/infer/passes.hpp"
#include "host/infer/sources.hpp"
#include "host/record/pixels.hpp"

namespace toolkit {

class Companions::Opened {
 public:
  Opened(Session& session, const NetworkSource& source, const CalibrationRequest& calibration,
         bool is_first_stage)
      : session_(session),
        trained_(session, source),
        network_(session, trained_.recipe(), trained_.description()) {
    if (is_first_stage && trained_.previous_stage())
      throw InputError("{}: a cascade may have two stages, and this has more", trained_.origin());
    if (!is_first_stage) first_ = std::make_unique<Companions>(session, trained_, calibration);
    prepare_precision(session, trained_,
                      calibration.for_helper([this](const Record& given) { return adapt(given); }));
    trained_.move_into(network_);
    frozen_ = std::make_unique<FrozenGraph>(network_, PredictorOptions::from(trained_.recipe()));
  }

  const TrainedNetwork& trained() const { return trained_; }

  Record predict(const Record& source) const {
    return predict_one(session_, trained_.recipe(), *frozen_, adapt(source));
  }

 private:
  Record adapt(const Record& source) const {
    const Json& description = network_.model().description();
    Record own = refit_pixels(session_, source, description);
    if (const Field* to_world = source.find("to_world")) own.set(*to_world);
    require_fit(own, description);
    return first_ ? first_->attach(std::move(own)) : own;
  }

  Session& session_;
  TrainedNetwork trained_;
  Network network_;
  std::unique_ptr<FrozenGraph> frozen_;
  std::unique_ptr<Companions> first_;
};

Companions::Companions(Session& session, const TrainedNetwork& trained,
                       const CalibrationRequest& calibration) {
  if (const auto& previous = trained.previous_stage())
    previous_stage_ =
        std::make_unique<Opened>(session, *previous, calibration, /*is_first_stage=*/true);
  for (const NetworkSource& partner : trained.partners())
    partners_.push_back(
        std::make_unique<Opened>(session, partner, calibration, /*is_first_stage=*/false));
}

Companions::~Companions() = default;

Record Companions::attach(Record source) const {
  if (!previous_stage_) return source;
  const Record prediction = previous_stage_->predict(source);
  const Field* mask = prediction.find("mask");
  if (mask == nullptr)
    throw InputError("{}: it predicts no mask", previous_stage_->trained().origin());
  source.set({"previous_mask", mask->tensor, TK_ROLE_MASK});
  return source;
}

Combine Companions::combine() const {
  if (partners_.empty()) return {};
  return [this](const Record& source, Record mean) {
    std::erase_if(mean.fields, [](const Field& field) { return field.role == TK_ROLE_MASK; });
    for (const auto& partner : partners_) add_dense(mean, partner->predict(source));
    for (const Field& field : mean.fields) field.tensor.div_(std::ssize(partners_) + 1);
    return mean;
  };
}

}  // namespace toolkit
