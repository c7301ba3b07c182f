#include "host/report/report.hpp"

#include <set>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include "host/base/yaml.hpp"
#include "host/recipe/places.hpp"
#include "host/record/pixels.hpp"
#include "host/report/page.hpp"

namespace toolkit {
namespace {

/// The keys of some maps, in the order in which they first come.
Strings keys_of(const Json& maps) {
  Strings keys;
  std::set<std::string> seen;
  for (const Json& map : maps) {
    for (const auto& [key, value] : map.items()) {
      if (seen.insert(key).second) keys.push_back(key);
    }
  }
  return keys;
}

/// A table with a row for each map in `maps`.
void add_table(Page& page, const std::string& title, const std::string& corner, const Json& maps) {
  if (maps.empty()) return;
  Strings columns = keys_of(maps);
  Json rows = Json::array();
  for (const auto& [name, map] : maps.items()) {
    Json& row = rows.emplace_back(Json::array({name}));
    for (const std::string& column : columns) row.push_back(member(map, column));
  }
  columns.insert(columns.begin(), corner);
  page.table({{"title", title}, {"columns", columns}, {"rows", rows}});
}

void add_pictures(Page& page, const Json& review, const std::string& end) {
  const std::string score = to_display(member(review, "ranked_by"));
  page.section(fmt::format("The {} samples, by {}", end, score));
  if (end == "worst" && !member(review, end).empty()) {
    page.paragraph(
        "Predictions are in colour, and the truth is in white. Click a picture to enlarge it.");
  }
  for (const Json& picture : member(review, end)) {
    page.picture(picture.at("url"),
                 fmt::format("{} {} · {}", score, format_figure(picture.at("score")),
                             to_display(picture.at("name"))));
  }
}

void add_doubts(Page& page, const Json& doubts) {
  page.section("Labels to check");
  if (doubts.empty()) return;
  page.paragraph(
      "Here the network disagrees most surely with the labels, so one of the two is wrong. The "
      "labels are in colour, and the place in doubt is in white.");
  for (const Json& doubt : doubts) {
    page.picture(doubt.at("url"), fmt::format("{} · {}", to_display(doubt.at("text")),
                                              to_display(doubt.at("name"))));
  }
}

/// The least, the median and the greatest size along each axis.
Json sizes_of(const Json& samples) {
  Json table;
  for (const char* axis : {"width", "height", "depth"}) {
    std::vector<int64_t> sizes;
    for (const Json& sample : samples) {
      if (sample.contains(axis)) sizes.push_back(sample[axis]);
    }
    if (sizes.empty()) continue;
    std::ranges::sort(sizes);
    table[axis] = {
        {"least", sizes.front()}, {"median", sizes[sizes.size() / 2]}, {"most", sizes.back()}};
  }
  return table;
}

void add_dataset(Page& page, const Report& report) {
  const Json& description = report.description;
  page.section("Dataset");
  const Json& classes = member(description, "classes");
  if (classes.is_array())
    page.paragraph(fmt::format("Classes ({}): {}", classes.size(), join_some(classes, 100)));
  if (description.contains("pixel_range")) page.paragraph(pixel_summary(description) + ".");
  add_table(page, "Splits", "split", member(description, "splits"));
  Json counts;
  for (const auto& [split, numbers] : member(description, "class_counts").items()) {
    for (size_t i = 0; i < std::min(numbers.size(), classes.size()); ++i)
      counts[to_display(classes[i])][split] = numbers[i];
  }
  add_table(page, "Objects of each class", "class", counts);
  add_table(page, "Sizes of the scored samples", "pixels",
            sizes_of(member(report.review, "samples")));
  if (const Json& statistics = member(description, "statistics"); !statistics.empty())
    page.listing(to_yaml(statistics));
}

std::string csv_cell(const Json& value) {
  if (value.is_null()) return "";
  std::string text = to_display(value);
  if (value.is_number()) return text;
  // Some spreadsheets drop the space before a formula.
  if (const size_t sign = text.find_first_of("=+-@\t\r");
      sign != std::string::npos && sign == text.find_first_not_of(" \n"))
    text.insert(0, "'");
  if (text.find_first_of(",;\"\n\r\t") == std::string::npos) return text;
  return "\"" + boost::replace_all_copy(text, "\"", "\"\"") + "\"";
}

}  // namespace

std::string to_html(const Report& report) {
  Page page(report.title);
  page.paragraph(join(report.summary, " "));
  const std::string select = to_display(member(member(report.recipe, "eval"), "select"));
  if (const Json& metrics = member(report.scores, "metrics"); !metrics.empty())
    page.figures(metrics, select);
  if (const Json& note = member(report.scores, "note"); !note.is_null())
    page.paragraph("(" + to_display(note) + ")");
  for (const Json& note : member(report.review, "notes")) page.paragraph(to_display(note));

  page.section("Training");
  for (const Json& chart : report.curves) page.chart(chart);
  page.section("Scores in detail");
  for (const Json& chart : member(report.review, "charts")) page.chart(chart);
  add_table(page, "Each class", "class", member(report.scores, "per_class"));
  for (const Json& table : member(report.review, "tables")) page.table(table);
  add_doubts(page, member(report.review, "doubts"));
  add_pictures(page, report.review, "worst");
  add_pictures(page, report.review, "best");
  add_dataset(page, report);
  page.section("Recipe");
  page.listing(to_yaml(hide_paths(report.recipe)));
  return page.html();
}

std::string to_csv(const Json& review) {
  const Json& samples = review.at("samples");
  const Strings columns = keys_of(samples);
  Strings cells;
  for (const std::string& column : columns) cells.push_back(csv_cell(column));
  std::string text = join(cells, ",") + "\n";
  for (const Json& sample : samples) {
    std::ranges::transform(columns, cells.begin(), [&](const std::string& column) {
      return csv_cell(member(sample, column));
    });
    text += join(cells, ",") + "\n";
  }
  return text;
}

}  // namespace toolkit
