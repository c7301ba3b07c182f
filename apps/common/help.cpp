#include "common/help.hpp"

#include <fmt/format.h>

#include "host/manifest/registry.hpp"

namespace toolkit::app {
namespace {

constexpr size_t kLineWidth = 100;
constexpr size_t kWidestColumn = 38;

void add_entry(Rows& rows, const std::string& key, const std::string& kind, const Json& entry,
               const Registry& registry) {
  if (!entry.contains("use")) return;
  const ComponentInfo& component = registry.component(kind, entry["use"]);
  const std::string when = entry.value("when", "always");
  rows.emplace_back(fmt::format("{}.use={}", key, component.name),
                    component.summary + (when == "always" ? "" : fmt::format(" (when={})", when)));
  for (const Option& option : component.options) {
    rows.push_back(option_row(key + "." + option.name, option, entry[option.name]));
  }
}

}  // namespace

std::string format_rows(const std::string& heading, const Rows& rows) {
  if (rows.empty()) return "";
  size_t column = 0;
  for (const auto& [left, right] : rows) {
    if (left.size() <= kWidestColumn) column = std::max(column, left.size());
  }
  const std::string indent(column + 3, ' ');
  std::string text = fmt::format("\n{}:\n", heading);
  for (const auto& [left, right] : rows) {
    std::string line = fmt::format("  {:<{}} ", left, column);
    bool full = left.size() > column;
    for (const std::string& word : split(right, ' ')) {
      if (full || line.size() + word.size() >= kLineWidth)
        text += std::exchange(line, indent) + "\n";
      full = false;
      line += " " + word;
    }
    text += line + "\n";
  }
  return text;
}

Rows flag_rows(const Flags& flags) {
  Rows rows;
  for (const Flag& flag : flags) {
    rows.emplace_back(trim(fmt::format("{} {}", flag.spelling(), flag.value)), flag.help);
  }
  return rows;
}

Rows::value_type option_row(const std::string& key, const Option& option, const Json& value) {
  std::string help = option.help;
  if (!option.choices.empty()) help += fmt::format(" ({})", join(option.choices));
  return {fmt::format("{}={}", key, value.is_null() ? "" : to_display(value)), help};
}

std::string describe_recipe(const Recipe& recipe, const Registry& registry) {
  Rows components;
  for (const Section& section : component_sections()) {
    if (!section.many) {
      add_entry(components, section.key, section.kind, recipe.at(section.key), registry);
      continue;
    }
    for (const auto& [name, entry] : recipe.at(section.key).items()) {
      add_entry(components, section.key + "." + name, section.kind, entry, registry);
    }
  }
  Rows host;
  for (const Option& option : host_options()) {
    host.push_back(option_row(option.name, option, recipe.at(option.name)));
  }
  return format_rows(fmt::format("Options of {}, for --set", recipe.text("plugin")), components) +
         format_rows("Other recipe keys", host);
}

}  // namespace toolkit::app
