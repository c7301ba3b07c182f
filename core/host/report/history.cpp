#include "host/report/history.hpp"

#include <fcntl.h>

namespace toolkit {
namespace {

constexpr size_t kMostPoints = 1000;

}  // namespace

void History::Curves::add(const std::string& name, int64_t step, const Json& value) {
  // Counts are no scores, and -1 stands for none.
  if (!value.is_number_float() || value == -1) return;
  if (!points_.contains(name)) names_.push_back(name);
  points_[name].emplace_back(step, value);
}

void History::Curves::forget_from(int64_t step) {
  for (auto& [name, points] : points_) {
    while (!points.empty() && points.back().first >= step) points.pop_back();
  }
}

bool History::Curves::is_fraction(const std::string& name) const {
  return std::ranges::all_of(
      points_.at(name), [](const auto& point) { return point.second >= 0 && point.second <= 1; });
}

Json History::Curves::points(const std::string& name) const {
  const auto& all = points_.at(name);
  const size_t span = (all.size() + kMostPoints - 1) / kMostPoints;
  Json means = Json::array();
  for (size_t begin = 0; begin < all.size(); begin += span) {
    const size_t end = std::min(begin + span, all.size());
    double sum = 0;
    for (size_t i = begin; i < end; ++i) sum += all[i].second;
    means.push_back({all[end - 1].first, sum / static_cast<double>(end - begin)});
  }
  return means;
}

void History::catch_up() {
  if (!fs::exists(file_)) return;
  const File file(file_, O_RDONLY);
  std::string text(std::max(file.size(), read_) - read_, '\0');
  file.read(read_, text.data(), text.size());
  text.resize(text.rfind('\n') + 1);
  read_ += text.size();
  for (const std::string& line : split(text, '\n')) add(Json::parse(line, nullptr, false));
}

void History::add(const Json& line) {
  if (!member(line, "step").is_number_integer()) return;
  const int64_t step = line["step"];
  scores_.forget_from(step);
  for (const auto& [name, value] : member(line, "metrics").items()) scores_.add(name, step, value);
  if (member(line, "event") != "step") return;
  for (Curves* curves : {&losses_, &measures_, &rates_}) curves->forget_from(step);
  losses_.add("training", step, member(line, "loss"));
  rates_.add("learning rate", step, member(line, "lr"));
  for (const auto& [name, value] : member(line, "terms").items())
    (name.ends_with("loss") ? losses_ : measures_).add(name, step, value);
}

Json History::charts(const std::string& select) const {
  Json charts = Json::array();
  const auto chart = [&](const std::string& title, const std::string& y, const Json& lines,
                         int shown) {
    if (!lines.empty())
      charts.push_back(
          {{"title", title}, {"x", "step"}, {"y", y}, {"lines", lines}, {"shown", shown}});
  };
  const auto lines_of = [](const Curves& curves) {
    Json lines;
    for (const std::string& name : curves.names()) lines[name] = curves.points(name);
    return lines;
  };

  Json losses;
  Json chosen;
  Json fractions;
  Json others;
  if (!losses_.names().empty()) losses["training"] = Json::array();
  for (const std::string& name : scores_.names()) {
    if (name == "loss") {
      losses["validation"] = scores_.points(name);
    } else if (name == select || name == "ema_" + select) {
      chosen[name] = scores_.points(name);
    } else if (!name.ends_with("loss")) {
      (scores_.is_fraction(name) ? fractions : others)[name] = scores_.points(name);
    }
  }
  for (const std::string& name : losses_.names()) losses[name] = losses_.points(name);
  const int stressed = static_cast<int>(chosen.size());
  for (const auto& [name, points] : fractions.items()) chosen[name] = points;

  chart("Loss", "loss", losses, 4);
  chart("Validation scores", "score", chosen, stressed + 2);
  chart("Learning rate", "rate", lines_of(rates_), 1);
  chart("Other validation scores", others.size() == 1 ? others.begin().key() : "value", others, 2);
  chart("Measured while training: " + join(measures_.names()), "value", lines_of(measures_), 4);
  return charts;
}

}  // namespace toolkit
