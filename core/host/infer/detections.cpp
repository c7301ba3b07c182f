#include "host/infer/detections.hpp"

#include <set>

#include <ATen/ops/tensor.h>

#include "host/base/parse_json.hpp"
#include "host/infer/filters.hpp"
#include "host/infer/inference.hpp"
#include "host/infer/trained.hpp"

namespace toolkit {
namespace {

/// Scoring gains from doubtful boxes, and a picture does not.
constexpr double kScoringThreshold = 0.1;
constexpr double kPredictingThreshold = 0.3;

/// A number's digits, without leading zeros.
std::string plain_id(const std::string& id) {
  const std::optional<int64_t> number =
      parse_int(id.ends_with(".0") ? id.substr(0, id.size() - 2) : id);
  return number ? std::to_string(*number) : id;
}

std::string id_of(const Record& source) {
  const std::string id = source.text("image_id");
  return plain_id(id.empty() ? source.text("stem") : id);
}

bool is_box_file(const fs::path& path) { return lowercase(path.extension()) == ".json"; }

}  // namespace

Detections::Detections(Session& session, const Recipe& recipe, const Json& description,
                       const fs::path& source, double threshold)
    : threshold_(threshold), source_(source) {
  if (!description.contains("skeleton"))
    throw InputError(
        "--detector and data.boxes are for networks that look into boxes, as those for poses do");
  if (!fs::exists(source)) {
    throw InputError(
        "--detector {}: no such file. No detector is built in, so names such as yolo do not work; "
        "give the checkpoint of any detection plugin, or a JSON file of boxes",
        source.has_extension() ? source.string() : source.filename().string());
  }
  const std::string given = recipe.text("detector.class");
  const std::string wanted = given.empty() ? to_display(description["classes"].at(0)) : given;
  is_box_file(source) ? read_file(source, wanted) : load_detector(session, recipe, wanted);
}

void Detections::read_file(const fs::path& file, const std::string& wanted) try {
  const Json list = parse_json(read_text(file), file);
  // Some tools write numbers in quotes.
  const auto number = [&](const Json& value) {
    if (const auto parsed = parse_float(to_display(value))) return static_cast<float>(*parsed);
    throw InputError("{}: {} is not a number", file.string(), to_text(value));
  };
  const auto category = [](const Json& entry) {
    const Json& id = member(entry, "category_id");
    const std::optional<double> parsed = parse_float(to_display(id));
    return parsed ? Json(*parsed) : id;
  };
  std::set<Json> categories;
  for (const Json& entry : list.get_ref<const Json::array_t&>()) categories.insert(category(entry));
  for (const Json& entry : list) {
    const Json& name = member(entry, "category_name");
    // Without names, several categories are taken to be numbered with the person as 1.
    if (name.is_string() ? lowercase(name) != lowercase(wanted)
                         : categories.size() > 1 && category(entry) != 1)
      continue;
    std::array<float, 4> box{};
    for (size_t i = 0; i < box.size(); ++i) box[i] = number(entry.at("bbox").at(i));
    const auto [x, y, width, height] = box;
    Rows& rows = listed_[plain_id(to_display(entry.at("image_id")))];
    rows.insert(rows.end(), {x, y, x + width, y + height, number(entry.value("score", Json(1)))});
  }
} catch (const Json::exception& error) {
  throw InputError(
      "{}: it must be a JSON list of image_id, bbox (x, y, width, height) and score ({})",
      file.string(), error.what());
}

void Detections::load_detector(Session& session, const Recipe& recipe, const std::string& wanted) {
  Json compute;
  for (const char* key : {"threads", "kernels", "device", "device_index", "devices"})
    compute[key] = recipe.at(key);
  TrainedNetwork trained(session, {source_, "", compute});
  const Recipe filtered = with_detector_filters(trained.recipe(), threshold_, session.registry());
  Model& model = detector_.emplace(session, filtered, trained.description()).network.model();
  trained.move_into(model);
  const Strings classes = model.description().value("classes", Strings());
  label_ = std::ranges::find(classes, lowercase(wanted), lowercase) - classes.begin();
  if (label_ == std::ssize(classes)) {
    throw InputError("{}: it has no class '{}'; choose one of {} with --set detector.class=NAME",
                     source_.string(), wanted, join_some(classes, 10));
  }
}

std::unique_ptr<Detections> Detections::for_inputs(Session& session, const Recipe& recipe,
                                                   const Json& description) {
  if (recipe.text("detector.source").empty()) return nullptr;
  const Json& threshold = recipe.at("predict.score_threshold");
  return std::make_unique<Detections>(
      session, recipe, description, recipe.text("detector.source"),
      threshold.is_null() ? kPredictingThreshold : threshold.get<double>());
}

std::unique_ptr<Detections> Detections::for_subset(Session& session, const Recipe& recipe,
                                                   const Dataset& dataset, const Subset& subset,
                                                   bool is_validation) {
  const fs::path file = is_validation ? recipe.text("data.boxes") : "";
  fs::path source = recipe.text("detector.source");
  if (source.empty() && fs::exists(file)) source = file;
  if (source.empty()) {
    if (!file.empty()) {
      session.reporter().info(
          "Scoring with ground-truth boxes only, as {} does not exist; --detector CHECKPOINT "
          "writes it",
          file.string());
    }
    return nullptr;
  }
  auto detections =
      std::make_unique<Detections>(session, recipe, dataset.description(), source,
                                   is_box_file(source) ? -HUGE_VAL : kScoringThreshold);
  std::map<std::string, Rows> found;
  for (int64_t i = 0; i < subset.size(); ++i) {
    session.throw_if_stopped();
    const auto sample = load_sample(session, dataset, subset, i, recipe.get<bool>("data.skip_bad"));
    if (sample && !found.emplace(id_of(*sample), detections->find(*sample)).second) {
      throw InputError(
          "detector boxes need a split of whole images, such as val; '{}' has a sample for each "
          "object",
          subset.split);
    }
    session.reporter().progress({"Finding boxes", i + 1, subset.size()});
  }
  Strings strangers;
  for (const auto& [id, rows] : detections->listed_) {
    if (!found.contains(id)) strangers.push_back(id);
  }
  if (!strangers.empty()) {
    const std::string message =
        fmt::format("{}: it has boxes for the images {}, which the split '{}' lacks",
                    source.string(), join_some(strangers), subset.split);
    if (!detections->matched_ || !recipe.get<bool>("data.skip_bad")) {
      throw InputError("{}; is it for another dataset?{}", message,
                       source == file ? " To do without it, add --set data.boxes=null" : "");
    }
    session.reporter().warn("{}", message);
  }
  detections->listed_ = std::move(found);
  if (detections->detector_ && !file.empty() && !fs::exists(file)) {
    detections->save(file);
    session.reporter().info("Wrote the detector's boxes to {}", file.string());
  }
  detections->detector_.reset();
  return detections;
}

void Detections::save(const fs::path& file) const {
  Json list = Json::array();
  for (const auto& [id, rows] : listed_) {
    const std::optional<int64_t> number = parse_int(id);
    for (size_t i = 0; i < rows.size(); i += 5) {
      list.push_back(
          {{"image_id", number ? Json(*number) : Json(id)},
           {"category_id", 1},
           {"bbox", {rows[i], rows[i + 1], rows[i + 2] - rows[i], rows[i + 3] - rows[i + 1]}},
           {"score", rows[i + 4]}});
    }
  }
  fs::create_directories(file.parent_path());
  write_atomically(file, to_text(list) + "\n");
}

Detections::Rows Detections::find(const Record& source) const {
  if (!detector_) {
    auto rows = listed_.find(id_of(source));
    if (rows == listed_.end()) rows = listed_.find(source.text("name"));
    if (rows != listed_.end()) matched_ = true;
    return rows == listed_.end() ? Rows() : rows->second;
  }
  const Record found = predict_one(detector_->session, detector_->recipe, detector_->steady,
                                   {{*source.image()}, source.texts});
  const auto column = [&](const char* name) {
    if (found.find(name) == nullptr)
      throw InputError("--detector: that network predicts no {}", name);
    return found.find(name)->tensor;
  };
  const at::Tensor boxes = column("boxes");
  Rows rows;
  for (int64_t i = 0; i < boxes.size(0); ++i) {
    const auto score = column("scores")[i].item<float>();
    if (score <= threshold_ || column("labels")[i].item<int64_t>() != label_) continue;
    for (int64_t k = 0; k < 4; ++k) rows.push_back(boxes[i][k].item<float>());
    rows.push_back(score);
  }
  return rows;
}

void Detections::require_matched() const {
  if (detector_ || matched_) return;
  throw InputError(
      "{}: it has no box of the class for any input; an image_id must be a file's name or stem",
      source_.string());
}

Record Detections::attach(Record source) const {
  at::Tensor rows = at::tensor(at::ArrayRef<float>(find(source))).reshape({-1, 5});
  rows = rows.index_select(0, rows.select(1, 4).gt(threshold_).nonzero().flatten());
  std::erase_if(source.fields, [](const Field& field) {
    return field.role == TK_ROLE_KEYPOINTS || field.role == TK_ROLE_PER_OBJECT;
  });
  source.set({"boxes", rows.slice(1, 0, 4), TK_ROLE_BOXES});
  source.set({"scores", rows.select(1, 4), TK_ROLE_PER_OBJECT});
  return source;
}

}  // namespace toolkit
