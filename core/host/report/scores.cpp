#include "host/report/scores.hpp"

#include <fmt/format.h>

#include "host/base/text.hpp"

namespace toolkit {
namespace {

std::string format_score(const Json& value) {
  if (value.is_null()) return "n/a";
  return value.is_number_float() ? fmt::format("{:.4f}", value.get<double>()) : to_display(value);
}

size_t widest_key(const Json& map, size_t least) {
  for (const auto& [key, value] : map.items()) least = std::max(least, key.size());
  return least;
}

std::string format_metric_rows(const Json& scores) {
  const Json& metrics = member(scores, "metrics");
  const size_t width = widest_key(metrics, 0);
  const bool compares = scores.contains("difference");
  std::string text;
  if (compares) {
    text = fmt::format("{:<{}}  {:>7}  {:>8}  {:>10}\n", "", width, to_display(scores["precision"]),
                       "fp32", "difference");
  }
  for (const auto& [name, value] : metrics.items()) {
    text += fmt::format("{:<{}}  {:>7}", name, width, format_score(value));
    if (compares) {
      const Json& change = member(scores["difference"], name);
      text += fmt::format("  {:>8}  {:>10}", format_score(member(scores["fp32"]["metrics"], name)),
                          change.is_null() ? "n/a" : fmt::format("{:+.4f}", change.get<double>()));
    }
    text += "\n";
  }
  return text;
}

}  // namespace

void add_results(Json& scores, const Json& results, size_t metrics) {
  const Json& offered = member(results, "prefix");
  const std::string prefix = metrics > 1 && offered.is_string() ? offered.get<std::string>() : "";
  for (const auto& [name, value] : results.items()) {
    if (value.is_number() || value.is_null()) {
      scores["metrics"][prefix + name] = value;
    } else if (name == "per_class" && value.is_object() && !value.empty()) {
      for (const auto& [label, own] : value.items()) {
        for (const auto& [key, score] : own.items()) scores[name][label][prefix + key] = score;
      }
    } else if (name == "lower_is_better") {
      for (const Json& score : value) scores[name].push_back(prefix + to_display(score));
    } else if (name != "prefix" && !(name == "per_class" && scores.contains(name))) {
      scores[name] = value;
    }
  }
}

void add_comparison(Json& scores, const std::string& precision, const Json& in_float32) {
  Json difference = Json::object();
  for (const auto& [name, value] : member(scores, "metrics").items()) {
    const Json& exact = member(member(in_float32, "metrics"), name);
    difference[name] = value.is_number() && exact.is_number()
                           ? Json(value.get<double>() - exact.get<double>())
                           : Json();
  }
  scores["precision"] = precision;
  for (const char* key : {"metrics", "per_class"}) {
    if (in_float32.contains(key)) scores["fp32"][key] = in_float32[key];
  }
  scores["difference"] = std::move(difference);
}

bool is_lower_better(const std::string& name, const Json& scores, const Recipe& recipe) {
  const std::string better = recipe.text("eval.better");
  if (name == recipe.text("eval.select") && better != "auto") return better == "lower";
  return name.ends_with("loss") ||
         std::ranges::count(scores.value("lower_is_better", Strings()), name) != 0;
}

std::string format_score_line(const Json& scores) {
  Strings parts;
  for (const auto& [name, value] : member(scores, "metrics").items()) {
    parts.push_back(name + " " + format_score(value));
  }
  if (scores.contains("note")) parts.push_back("(" + to_display(scores["note"]) + ")");
  return join(parts, "  ");
}

std::string format_score_table(const Json& scores) {
  std::string text = format_metric_rows(scores);
  if (scores.contains("note")) text += "(" + to_display(scores["note"]) + ")\n";
  const Json& classes = member(scores, "per_class");
  if (!classes.is_object() || classes.empty()) return text;

  const size_t width = widest_key(classes, 5);
  text += fmt::format("\n{:<{}}", "class", width);
  for (const auto& [column, value] : classes.front().items())
    text += fmt::format("  {:>8}", column);
  for (const auto& [name, row] : classes.items()) {
    text += fmt::format("\n{:<{}}", name, width);
    for (const auto& [column, value] : classes.front().items()) {
      text += fmt::format("  {:>{}}", format_score(member(row, column)),
                          std::max<size_t>(column.size(), 8));
    }
  }
  return text + "\n";
}

}  // namespace toolkit
