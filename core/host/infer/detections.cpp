#include "host/infer/detections.hpp"

#include <set>

#include <ATen/ops/tensor.h>

#include "host/base/parse_json.hpp"
#include "host/base/unicode.hpp"
#include "host/infer/filters.hpp"
#include "host/infer/inference.hpp"
#include "host/record/pixels.hpp"
#include "host/run/trained.hpp"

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

std::string plain_class(const std::string& name) {
  return lowercase(composed(std::string(trim(name))));
}

/// With forward slashes, and without "./".
std::string plain_name(std::string name) {
  std::ranges::replace(name, '\\', '/');
  return fs::path(composed(name)).lexically_normal();
}

/// "/a/b", "a/b" and "b" for "/a/b".
Strings ends_of(const std::string& name) {
  Strings ends{plain_name(name)};
  for (size_t slash = 0; (slash = ends.back().find('/')) != std::string::npos;)
    ends.push_back(ends.back().substr(slash + 1));
  return ends;
}

/// A split's samples, by what a file of boxes may call them.
class SampleNames {
 public:
  explicit SampleNames(const std::vector<Record>& samples) {
    for (const Record& sample : samples) {
      whole_[plain_name(sample.text("name"))] = &sample;
      for (const char* key : {"name", "path"}) {
        for (const std::string& end : ends_of(sample.text(key))) by_end_[end].insert(&sample);
      }
    }
  }

  /// Null unless the name ends with a sample's, or the reverse.
  const Record* find(const std::string& name, const fs::path& file) const {
    if (const auto same = whole_.find(name); same != whole_.end()) return same->second;
    if (const auto longer = by_end_.find(name); longer != by_end_.end()) {
      if (longer->second.size() == 1) return *longer->second.begin();
      Strings names;
      for (const Record* sample : longer->second) names.push_back(sample->text("name"));
      throw InputError(
          "{}: '{}' could be any of {}; find the boxes from the folder that holds them all",
          file.string(), name, join_some(names));
    }
    for (const std::string& end : ends_of(name)) {
      if (const auto shorter = whole_.find(end); shorter != whole_.end()) return shorter->second;
    }
    return nullptr;
  }

 private:
  std::map<std::string, const Record*> whole_;
  std::map<std::string, std::set<const Record*>> by_end_;
};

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
    if (name.is_string() ? plain_class(name) != plain_class(wanted)
                         : categories.size() > 1 && category(entry) != 1)
      continue;
    std::array<float, 4> box{};
    for (size_t i = 0; i < box.size(); ++i) box[i] = number(entry.at("bbox").at(i));
    const auto [x, y, width, height] = box;
    const Json& image = member(entry, "file_name");
    Rows& rows = image.is_string() && !image.get_ref<const std::string&>().empty()
                     ? named_[plain_name(image)]
                     : listed_[plain_id(to_display(entry.at("image_id")))];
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
  label_ = std::ranges::find(classes, plain_class(wanted), plain_class) - classes.begin();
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
  std::vector<Record> samples;  // Only their texts.
  std::set<std::string> ids;
  for (int64_t i = 0; i < subset.size(); ++i) {
    session.throw_if_stopped();
    const auto sample = load_sample(session, dataset, subset, i, recipe.get<bool>("data.skip_bad"));
    session.reporter().progress({"Finding boxes", i + 1, subset.size()});
    if (!sample) continue;
    if (!ids.insert(id_of(*sample)).second) {
      throw InputError(
          "detector boxes need a split of whole images, such as val; '{}' has a sample for each "
          "object",
          subset.split);
    }
    if (detections->detector_) detections->listed_[id_of(*sample)] = detections->find(*sample);
    samples.push_back({{}, sample->texts});
  }
  const Strings strangers = detections->assign_to(samples);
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
  if (detections->detector_ && !file.empty() && !fs::exists(file)) {
    detections->save(file, samples);
    session.reporter().info("Wrote the detector's boxes to {}", file.string());
  }
  detections->detector_.reset();
  return detections;
}

Strings Detections::assign_to(const std::vector<Record>& samples) {
  std::map<std::string, Rows> by_id;
  for (const Record& sample : samples) by_id.insert(listed_.extract(id_of(sample)));
  for (auto& [name, rows] : listed_)
    std::ranges::copy(rows, std::back_inserter(named_[plain_name(name)]));
  const SampleNames names(samples);
  std::map<const Record*, std::string> claims;
  Strings strangers;
  for (const auto& [name, rows] : named_) {
    const Record* const sample = names.find(name, source_);
    if (sample == nullptr) {
      strangers.push_back(name);
    } else if (const auto [claim, is_new] = claims.emplace(sample, name); is_new) {
      std::ranges::copy(rows, std::back_inserter(by_id[id_of(*sample)]));
    } else {
      throw InputError("{}: both '{}' and '{}' could be {}; keep only the boxes of this split",
                       source_.string(), claim->second, name, sample->text("name"));
    }
  }
  named_.clear();
  listed_ = std::move(by_id);
  matched_ = !listed_.empty();
  return strangers;
}

void Detections::save(const fs::path& file, const std::vector<Record>& samples) const {
  std::map<std::string, std::string> names;
  for (const Record& sample : samples) names[id_of(sample)] = sample.text("name");
  Json list = Json::array();
  for (const auto& [id, rows] : listed_) {
    const std::optional<int64_t> number = parse_int(id);
    for (size_t i = 0; i < rows.size(); i += 5) {
      list.push_back(
          {{"image_id", number ? Json(*number) : Json(id)},
           {"file_name", names[id]},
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
    // The file may start from a folder further up. A shorter name would be another input's.
    const std::string name = plain_name(source.text("name"));
    Strings names = ends_of(fs::absolute(fs::path(".") / source.text("path")));
    std::erase_if(names, [&](const std::string& end) { return end.size() <= name.size(); });
    names.insert(names.begin(), name);
    for (const std::string& one : names) {
      if (const auto named = named_.find(one); named != named_.end()) {
        matched_ = true;
        return named->second;
      }
    }
    auto rows = listed_.find(id_of(source));
    if (rows == listed_.end()) rows = listed_.find(source.text("name"));
    if (rows != listed_.end()) matched_ = true;
    return rows == listed_.end() ? Rows() : rows->second;
  }
  const Record found = predict_one(
      detector_->session, detector_->recipe, detector_->frozen,
      refit_pixels(detector_->session, source, detector_->network.model().description()));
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
      "{}: it has no box of the class for any input; a file_name, or else an image_id, must be an "
      "input's name",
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
