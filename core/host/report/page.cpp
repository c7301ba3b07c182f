#include "host/report/page.hpp"

#include <cmath>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <fmt/format.h>

#include "host/base/text.hpp"
#include "page_files.hpp"

namespace toolkit {
namespace {

/// For an element's contents, or an attribute in double quotes.
std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : printable(text, Lines::kSeveral)) {
    if (std::string_view("&<>\"'").find(letter) == std::string_view::npos) {
      safe += letter;
    } else {
      safe += fmt::format("&#{};", static_cast<int>(letter));
    }
  }
  return safe;
}

std::string element(std::string_view name, const std::string& text) {
  return fmt::format("<{0}>{1}</{0}>", name, escaped(text));
}

/// A shaded cell is as dark as its share of the row.
std::string table_row(const Json& row, bool shaded) {
  double total = 0;
  for (const Json& value : row) total += value.is_number() ? value.get<double>() : 0;
  std::string markup = "<tr>" + element("th", to_display(row.at(0)));
  for (size_t i = 1; i < row.size(); ++i) {
    if (shaded && row[i].is_number() && row[i] > 0) {
      markup += fmt::format(R"(<td class="shaded" style="--share:{:.2f}">{}</td>)",
                            row[i].get<double>() / total, format_figure(row[i]));
    } else {
      markup += element("td", shaded && row[i] == 0 ? "" : format_figure(row[i]));
    }
  }
  return markup + "</tr>\n";
}

}  // namespace

std::string format_figure(const Json& value) {
  if (value.is_null() || value == -1) return "–";
  if (value.is_number_integer()) return format_count(value);
  if (!value.is_number()) return to_display(value);
  const double number = value;
  return number != 0 && std::abs(number) < 0.001 ? fmt::format("{:.2e}", number)
                                                 : fmt::format("{:.3f}", number);
}

std::string to_data_url(const std::string& type, const std::string& bytes) {
  namespace iterators = boost::archive::iterators;
  using Base64 = iterators::base64_from_binary<iterators::transform_width<const char*, 6, 8>>;
  std::string code(Base64(bytes.data()), Base64(bytes.data() + bytes.size()));
  code.resize((code.size() + 3) / 4 * 4, '=');
  return fmt::format("data:{};base64,{}", type, code);
}

void Page::add(const std::string& markup) {
  if (!heading_.empty()) body_ += element("h2", std::exchange(heading_, "")) + "\n";
  body_ += markup + "\n";
}

void Page::section(const std::string& heading) { heading_ = heading; }
void Page::paragraph(const std::string& text) { add(element("p", text)); }
void Page::listing(const std::string& text) { add(element("pre", text)); }

void Page::figures(const Json& numbers, const std::string& stressed) {
  std::string markup;
  for (const auto& [name, value] : numbers.items()) {
    markup += fmt::format("<div{}>{}{}</div>", name == stressed ? R"( class="stressed")" : "",
                          element("dt", name), element("dd", format_figure(value)));
  }
  add("<dl>" + markup + "</dl>");
}

void Page::chart(Json chart) {
  // JavaScript would reorder a map whose keys are numbers.
  Json lines = Json::array();
  for (const auto& [name, points] : chart.at("lines").items())
    lines.push_back(Json::array({name, points}));
  chart["lines"] = std::move(lines);
  add(fmt::format(
      R"(<figure class="chart">{}<div><canvas data-chart="{}"></canvas></div></figure>)",
      element("h3", to_display(chart.at("title"))), escaped(to_text(chart))));
}

void Page::table(const Json& table) {
  const bool shaded = table.value("shaded", false);
  std::string markup = R"(<figure class="table">)" + element("h3", to_display(table.at("title")));
  if (table.contains("note")) markup += element("p", to_display(table["note"]));
  markup += shaded && table.at("columns").size() > 8 ? R"(<div><table class="matrix"><thead><tr>)"
                                                     : "<div><table><thead><tr>";
  for (const Json& column : table.at("columns"))
    markup += "<th>" + element("span", to_display(column)) + "</th>";
  markup += "</tr></thead><tbody>\n";
  for (const Json& row : table.at("rows")) markup += table_row(row, shaded);
  add(markup + "</tbody></table></div></figure>");
}

void Page::picture(const std::string& data_url, const std::string& caption) {
  add(fmt::format(R"(<figure class="picture" tabindex="0"><img src="{}" alt="{}">{}</figure>)",
                  escaped(data_url), escaped(caption), element("figcaption", caption)));
}

std::string Page::html() const {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{0}</title>
<style>{1}</style>
</head>
<body>
<main>
<h1>{0}</h1>
{2}</main>
<script>{3}</script>
<script>{4}</script>
</body>
</html>
)",
                     escaped(title_), kPageStyle, body_, kChartLibrary, kPageScript);
}

}  // namespace toolkit
