#pragma once

#include <string>

#include "host/base/json.hpp"

namespace toolkit {

/// An HTML page that needs no other file. Whatever text it is given stays text.
class Page {
 public:
  explicit Page(std::string title) : title_(std::move(title)) {}

  /// Begins a section, which is left out if it gets nothing.
  void section(const std::string& heading);
  void paragraph(const std::string& text);
  void listing(const std::string& text);
  /// A map of named numbers, in large type.
  void figures(const Json& numbers, const std::string& stressed);
  /// These two take what toolkit/abi/review.h describes.
  void chart(Json chart);
  void table(const Json& table);
  void picture(const std::string& data_url, const std::string& caption);

  std::string html() const;

 private:
  void add(const std::string& markup);

  std::string title_;
  std::string heading_;  ///< Of a section that has nothing yet.
  std::string body_;
};

/// A number as the page shows it. Null, and the -1 that stands for no score, are a dash.
std::string format_figure(const Json& value);

/// `type` is as "image/png".
std::string to_data_url(const std::string& type, const std::string& bytes);

}  // namespace toolkit
