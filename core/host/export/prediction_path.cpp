#include "host/export/prediction_path.hpp"

#include <ATen/ops/scalar_tensor.h>

#include "host/ops/observer.hpp"
#include "host/record/pixels.hpp"

namespace toolkit {
namespace {

/// Calls an operation as a plugin would, so that it is recorded.
at::Tensor recorded_call(const char* name, const char* overload, torch::jit::Stack stack) {
  const auto operation = c10::Dispatcher::singleton().findSchemaOrThrow(name, overload);
  if (!OperationObserver::active()->take(operation, stack)) operation.callBoxed(stack);
  return stack[0].toTensor();
}

/// Scales the batch's images by the description's "pixel_range", if it has one, as `fit_pixels`
/// does.
void record_pixel_scale(Record& batch, const Json& description) {
  const std::optional<PixelScale> scale = pixel_scale(description);
  if (!scale) return;
  for (Field& field : batch.fields) {
    if (field.role != TK_ROLE_IMAGE) continue;
    const at::Tensor shifted =
        recorded_call("aten::sub", "Tensor", {field.tensor, scale->offset, 1});
    const at::Tensor levels = recorded_call("aten::div", "Tensor", {shifted, scale->step});
    field.tensor = recorded_call("aten::clamp", "", {levels, 0.0, 255.0});
  }
}

Record mirrored(Record batch) {
  for (Field& field : batch.fields) {
    if (field.role == TK_ROLE_IMAGE)
      field.tensor = recorded_call("aten::flip", "", {field.tensor, std::vector<int64_t>{-1}});
  }
  return batch;
}

/// What a transform or a codec says of itself as it is created.
class SelfDescription : Instance {
 public:
  SelfDescription(Session& session, const char* kind, const Json& entry, Json description)
      : Instance(session, kind, entry["use"]), description_(std::move(description)) {
    create(entry, description_);
  }

  const Json& operator[](const char* key) const { return member(description_, key); }

 private:
  Json description_;
};

}  // namespace

std::vector<Json> prediction_transforms(const Recipe& recipe) {
  std::vector<Json> entries = recipe.entries("transforms");
  std::erase_if(entries, [](const Json& entry) { return entry["when"] == "train"; });
  for (Json& entry : entries) {
    for (const char* key : {"when", "before"}) entry.erase(key);
  }
  return entries;
}

PredictionPath::PredictionPath(Session& session, const Recipe& recipe, const Model& model,
                               const ExportRequest& request)
    : model_(model), flip_test_(recipe.at("codec.flip_test") == true), nms_(request.nms) {
  take_transforms(session, recipe, request.resizes);
  if (request.resizes) require_any_size();
  for (const Json& entry : recipe.entries("filters"))
    session.reporter().warn("filter '{}' cannot be part of a graph, and is left out",
                            to_display(entry["use"]));
  if (recipe.at("codec").is_null()) return;
  if (!codec_.emplace(session, recipe.at("codec"), model.description()).has_graph()) {
    if (resizes_) {
      throw InputError(
          "--resize: {} cannot be part of a graph, so nothing could be moved back to the image's "
          "pixels",
          codec_->label());
    }
    session.reporter().warn("{} cannot be part of a graph, so the outputs are the model's own",
                            codec_->label());
    codec_.reset();
    return;
  }
  const SelfDescription said(session, "codec", recipe.at("codec"), model.description());
  for (const Json& name : said["graph_inputs"]) codec_inputs_.push_back(to_display(name));
}

void PredictionPath::take_transforms(Session& session, const Recipe& recipe, bool may_resize) {
  for (const Json& entry : prediction_transforms(recipe)) {
    const SelfDescription said(session, "transform", entry, model_.description());
    if (said["identity"] == true) continue;
    const bool resizes = said["resizes"] == true;
    if ((may_resize || !resizes) &&
        transforms_.emplace_back(session, entry, model_.description()).has_graph()) {
      included_.push_back(entry);
      resizes_ = resizes_ || resizes;
    } else {
      // The caller must keep the order, so it also applies those before this one.
      left_out_.insert(left_out_.end(), included_.begin(), included_.end());
      left_out_.push_back(entry);
      included_.clear();
      transforms_.clear();
      resizes_ = false;
    }
  }
}

void PredictionPath::require_any_size() const {
  if (resizes_) return;
  if (!left_out_.empty()) {
    throw InputError("--resize: the transform '{}' cannot be part of a graph; leave --resize out",
                     to_display(left_out_.back()["use"]));
  }
  if (!member(model_.description(), "input_size").is_null())
    throw InputError("--resize: the recipe has an input_size, but no transform that resizes");
}

Record PredictionPath::for_codec(Record outputs, const Record& batch) const {
  // As texts, since a codec may take the outputs by their places.
  if (const Field* image = batch.image(); image != nullptr && image->tensor.dim() >= 4) {
    outputs.texts["input_height"] = std::to_string(image->tensor.size(-2));
    outputs.texts["input_width"] = std::to_string(image->tensor.size(-1));
  }
  if (!nms_) outputs.texts["nms"] = "off";
  for (const std::string& name : codec_inputs_) {
    if (const Field* field = batch.find(name)) outputs.set(*field);
  }
  return outputs;
}

Record PredictionPath::forward(const Record& batch) const {
  Record outputs = model_.forward(batch, {});
  if (members_.empty()) return outputs;
  for (const Model* member : members_) {
    const Record more = member->forward(batch, {});
    for (Field& field : outputs.fields)
      field.tensor =
          recorded_call("aten::add", "Tensor", {field.tensor, more.find(field.name)->tensor, 1});
  }
  const at::Tensor count = at::scalar_tensor(std::ssize(members_) + 1, at::kFloat);
  for (Field& field : outputs.fields)
    field.tensor = recorded_call("aten::div", "Tensor", {field.tensor, count});
  return outputs;
}

Record PredictionPath::operator()(Record batch) const {
  record_pixel_scale(batch, model_.description());
  if (model_.description().value("axes", 2) == 2 && !pixel_scale(model_.description()))
    batch.texts["image_type"] = "uint8";
  std::vector<Record> before;
  for (const WithGraph<Transform>& transform : transforms_) {
    before.push_back(batch);
    for (const Field& field : transform.apply_graph(before.back()).fields) batch.set(field);
    batch.texts.erase("image_type");
  }
  Record outputs = forward(batch);
  if (flip_test_) {
    for (const Field& field : forward(mirrored(batch)).fields)
      outputs.set({field.name + ".mirrored", field.tensor, field.role});
  }
  if (codec_) outputs = codec_->apply_graph(for_codec(std::move(outputs), batch));
  if (!nms_ && outputs.texts["nms"] != "off") {
    throw InputError("--no-nms is for detectors, and {} has no such form",
                     codec_ ? codec_->label() : "a graph without a codec");
  }
  for (size_t i = transforms_.size(); i-- > 0;) transforms_[i].restore_graph(before[i], outputs);
  return outputs;
}

}  // namespace toolkit
