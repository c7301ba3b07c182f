#include "shapes.hpp"

#include <numbers>

#include <boost/beast/core/detail/base64.hpp>
#include <simdjson.h>

#include "common/boxes/detection_index.hpp"
#include "common/instances/label_images.hpp"
#include "common/instances/run_lengths.hpp"

namespace labelme {
namespace {

using Element = simdjson::simdjson_result<simdjson::dom::element>;
using common::Polygon;

constexpr int kCircleCorners = 128;

/// A string as it is, a number as it was written, and "" for anything else.
std::string text_of(Element value) {
  if (value.is_string()) return std::string(value.get_string().value());
  return value.is_number() ? simdjson::minify(value) : "";
}

Polygon points_of(Element list) {
  const auto fault = [] { return tk::BadInput("its 'points' must be a list of [x, y]"); };
  if (!list.is_array()) throw fault();
  Polygon points;
  for (const simdjson::dom::element point : list) {
    for (const size_t axis : {0, 1}) {
      const std::optional<double> value = common::parse_number(text_of(point.at(axis)));
      if (!value) throw fault();
      points.push_back(*value);
    }
  }
  return points;
}

/// From its centre and a point on it.
Polygon circle_of(const Polygon& points) {
  const double radius = std::hypot(points[2] - points[0], points[3] - points[1]);
  Polygon circle;
  for (int i = 0; i < kCircleCorners; ++i) {
    const double angle = 2 * std::numbers::pi * i / kCircleCorners;
    circle.insert(circle.end(),
                  {points[0] + radius * std::cos(angle), points[1] + radius * std::sin(angle)});
  }
  return circle;
}

/// Adds a PNG file in base 64, whose corner is at the first of the points.
void add_bitmap(common::Outline& outline, const std::string& text, const Polygon& points,
                const Document& document) {
  if (std::min(document.width, document.height) < 1 ||
      std::max(document.width, document.height) > common::kMostMaskSide)
    throw tk::BadInput("a mask needs the file's 'imageWidth' and 'imageHeight'");
  std::string bytes(text.size(), '\0');
  bytes.resize(boost::beast::detail::base64::decode(bytes.data(), text.data(), text.size()).first);
  if (bytes.empty()) throw tk::BadInput("its 'mask' must be a PNG file in base 64");
  tk::Record decoded;
  decoded.read("mask.png", bytes);
  const tk::Tensor bitmap = decoded["image"].select(0, 0) > 0;
  const tk::AxisMap to_image{
      .shift_x = std::floor(std::clamp(points[0], -document.width, document.width)),
      .shift_y = std::floor(std::clamp(points[1], -document.height, document.height))};
  std::vector<tk::Run> runs =
      common::masks_by_value<uint8_t>(bitmap.values<uint8_t>(), bitmap.size(1))[1]
          .moved(to_image)
          .runs;
  outline.size = {std::llround(document.height), std::llround(document.width)};
  std::ranges::copy(common::Outline{{}, outline.counts, outline.size}.mask(outline.size).runs,
                    std::back_inserter(runs));
  outline.counts = common::encode_run_lengths(tk::ObjectMask::united(runs), outline.size);
}

/// False if the shape is a point or a line.
bool add_shape(common::Outline& outline, simdjson::dom::element shape, const Document& document) {
  const std::string type = text_of(shape["shape_type"]);
  if (type == "point" || type == "points" || type == "line" || type == "linestrip") return false;
  const Polygon points = points_of(shape["points"]);
  const bool is_pair = points.size() == 4;
  if (type == "mask" && is_pair) {
    add_bitmap(outline, text_of(shape["mask"]), points, document);
  } else if (type == "circle" && is_pair) {
    outline.add(circle_of(points));
  } else if (type == "rectangle" && is_pair) {
    outline.add(
        {points[0], points[1], points[2], points[1], points[2], points[3], points[0], points[3]});
  } else if (points.size() >= 6 && type != "mask" && type != "circle" && type != "cuboid") {
    outline.add(points);
  } else {
    throw tk::BadInput("a ", type.empty() ? "polygon" : type, " of ", points.size() / 2,
                       " points is no outline");
  }
  return true;
}

void add_shapes(Document& document, simdjson::dom::array shapes, const fs::path& file) {
  std::map<std::pair<std::string, std::string>, size_t> groups;
  size_t index = 0;
  for (const simdjson::dom::element shape : shapes) {
    const common::Place place = [&] { return place_of_shape(file, index); };
    common::report_fault(place, [&] {
      const std::string label(common::trim(text_of(shape["label"])));
      if (label.empty()) throw tk::BadInput("it has no 'label'");
      if (label == "__ignore__" || label == "_background_") return;
      const std::string group = text_of(shape["group_id"]);
      const size_t next = document.shapes.size();
      const size_t own =
          group.empty() ? next : groups.try_emplace({label, group}, next).first->second;
      if (own == next) document.shapes.push_back({label, index});
      if (!add_shape(document.shapes[own].outline, shape, document))
        tk::report_problem(TK_WARNING, place(), "a point or a line has no area, and is not used");
    });
    ++index;
  }
  std::erase_if(document.shapes, [](const Shape& shape) { return shape.outline.empty(); });
}

}  // namespace

std::optional<Document> read_document(const fs::path& file) {
  const std::string text = common::read_text(file);
  simdjson::dom::parser parser;
  const Element root = parser.parse(text);
  if (root.error() != simdjson::SUCCESS)
    throw tk::BadInput("not valid JSON: ", simdjson::error_message(root.error()));
  if (!root["shapes"].is_array()) return std::nullopt;
  Document document{text_of(root["imagePath"]),
                    common::parse_number(text_of(root["imageWidth"])).value_or(0),
                    common::parse_number(text_of(root["imageHeight"])).value_or(0)};
  add_shapes(document, root["shapes"], file);
  return document;
}

std::string place_of_shape(const fs::path& file, size_t index) {
  return tk::concat(file.string(), ": shapes[", index, "]");
}

}  // namespace labelme
