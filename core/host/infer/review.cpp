#include "host/infer/review.hpp"

#include <cmath>

#include <ATen/ops/tensor.h>

#include "host/infer/outputs.hpp"
#include "host/report/page.hpp"
#include "host/report/scores.hpp"

namespace toolkit {
namespace {

/// Of the best, and again of the worst.
constexpr size_t kPictures = 4;
constexpr size_t kMostDoubts = 8;

Json row_of(const Record& source, const Json& scores) {
  Json row{{"name", source.text("name")}};
  if (const Field* image = source.image()) {
    int64_t axis = image->tensor.dim();
    for (const char* name : {"width", "height", "depth"}) {
      if (--axis > 0) row[name] = image->tensor.size(axis);
    }
  }
  for (const auto& [name, value] : member(scores, "metrics").items()) row[name] = value;
  for (const auto& [label, own] : member(scores, "per_class").items()) {
    for (const auto& [name, value] : own.items()) {
      if (member(scores, "metrics").contains(name)) row[fmt::format("{}/{}", name, label)] = value;
    }
  }
  return row;
}

}  // namespace

Review::Review(Session& session, const Recipe& recipe, Json description, bool with_scores)
    : session_(session),
      recipe_(recipe),
      description_(std::move(description)),
      with_scores_(with_scores) {}

void Review::attempt(const std::function<void()>& work) try { work(); } catch (...) {
  const Error error = current_error();
  if (error.status() == TK_CANCELLED) throw;
  if (!std::exchange(has_warned_, true))
    session_.reporter().warn("the report lacks a part: {}", error.what());
}

void Review::add(const Record& source, const Record& prediction, const std::deque<Metric>& metrics,
                 std::span<const Record> tallies) {
  Json scores;
  for (size_t i = 0; i < metrics.size(); ++i)
    attempt([&] { add_results(scores, metrics[i].score_sample(tallies[i]), metrics.size()); });
  samples_.push_back(row_of(source, with_scores_ ? scores : Json()));
  attempt([&] { offer(source, prediction, scores); });
}

void Review::offer(const Record& source, const Record& prediction, const Json& scores) {
  const Json& metrics = member(scores, "metrics");
  if (metrics.empty() || recipe_.at("overlay").is_null()) return;
  const std::string select = recipe_.text("eval.select");
  const std::string name = metrics.contains(select) ? select : metrics.begin().key();
  if (!metrics[name].is_number() || std::isnan(metrics[name].get<double>())) return;
  const bool lower = is_lower_better(name, scores, recipe_);
  const double merit = (lower ? -1 : 1) * metrics[name].get<double>();
  if (!is_extreme(merit)) return;
  if (const std::string url = draw(source, prediction); !url.empty()) {
    keep({{"name", source.text("name")},
          {"by", name},
          {"score", metrics[name]},
          {"merit", merit},
          {"url", url}});
  }
}

bool Review::is_extreme(double merit) const {
  return pictures_.size() < 2 * kPictures || merit > pictures_[kPictures - 1]["merit"] ||
         merit < pictures_[kPictures]["merit"];
}

void Review::keep(Json picture) {
  const auto merit_of = [](const Json& kept) { return kept["merit"].get<double>(); };
  const auto place =
      std::ranges::upper_bound(pictures_, merit_of(picture), std::greater(), merit_of);
  pictures_.insert(place, std::move(picture));
  if (pictures_.size() > 2 * kPictures) pictures_.erase(pictures_.begin() + kPictures);
}

std::string Review::draw(Record source, const Record& prediction) {
  const TemporaryFolder folder;
  source.texts["stem"] = "sample";
  source.texts["purpose"] = "report";
  Outputs outputs(session_, {recipe_.at("overlay")}, description_, folder.path());
  outputs.write(source, prediction);
  outputs.finish();
  for (const fs::path& file : fs::recursive_directory_iterator(folder.path())) {
    if (file.extension() == ".jpg") return to_data_url("image/jpeg", read_bytes(file));
    if (file.extension() == ".png") return to_data_url("image/png", read_bytes(file));
  }
  return "";
}

void Review::add_findings(const Metric& metric, const std::vector<Record>& tallies,
                          const std::function<Record(const std::string&)>& load) {
  Json findings;
  attempt([&] { findings = metric.review(tallies); });
  for (const char* kind : {"notes", "charts", "tables"}) {
    Json& known = findings_[kind];
    for (const Json& finding : member(findings, kind)) {
      if (std::find(known.begin(), known.end(), finding) == known.end()) known.push_back(finding);
    }
  }
  if (const Json& threshold = member(findings, "score_threshold");
      threshold.is_number() && threshold >= 0 && threshold <= 1)
    findings_["score_threshold"] = findings_.value("score_threshold", threshold);
  if (findings_.contains("doubts") || recipe_.at("overlay").is_null()) return;
  for (const Json& doubt : member(findings, "doubts")) {
    if (member(findings_, "doubts").size() == kMostDoubts) break;
    attempt([&] {
      const std::string name = samples_.at(doubt.at("sample").get<size_t>()).at("name");
      Record source = load(name);
      source.set({"focus", at::tensor(doubt.at("box").get<std::vector<float>>()).view({1, 4}),
                  TK_ROLE_BOXES});
      if (const std::string url = draw(source, source); !url.empty())
        findings_["doubts"].push_back({{"name", name}, {"text", doubt.at("text")}, {"url", url}});
    });
  }
}

Json Review::take() {
  return {{"samples", std::exchange(samples_, Json::array())},
          {"pictures", std::exchange(pictures_, {})}};
}

void Review::merge(const Json& taken) {
  for (const Json& sample : taken.at("samples")) samples_.push_back(sample);
  for (const Json& picture : taken.at("pictures")) {
    if (is_extreme(picture["merit"])) keep(picture);
  }
}

Json Review::result() const {
  Json result = findings_;
  result["samples"] = samples_;
  if (pictures_.empty()) return result;
  result["ranked_by"] = pictures_.front()["by"];
  const auto best = std::ssize(pictures_) / 2;
  result["best"] = std::vector<Json>(pictures_.begin(), pictures_.begin() + best);
  result["worst"] = std::vector<Json>(pictures_.rbegin(), pictures_.rend() - best);
  return result;
}

}  // namespace toolkit
