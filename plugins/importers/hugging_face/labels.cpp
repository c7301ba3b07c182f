#include "labels.hpp"

#include <numeric>
#include <set>

namespace hugging_face {
namespace {

/// The ids below 91 that COCO never labelled.
constexpr std::array<int64_t, 11> kUnusedIds{0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83};
constexpr int64_t kCocoIds = 91;

/// Pascal VOC's spellings, which converted weights have too, and COCO's.
constexpr std::array<std::pair<const char*, const char*>, 6> kSpellings{
    {{"motorbike", "motorcycle"},
     {"aeroplane", "airplane"},
     {"sofa", "couch"},
     {"pottedplant", "potted plant"},
     {"diningtable", "dining table"},
     {"tvmonitor", "tv"}}};

std::vector<int64_t> coco_ids() {
  std::vector<int64_t> ids(kCocoIds);
  std::iota(ids.begin(), ids.end(), 0);
  std::erase_if(ids, [](int64_t id) { return std::ranges::count(kUnusedIds, id) != 0; });
  return ids;
}

/// Whether those rows have COCO's first class, its last, and one from between them.
bool has_cocos_at(const std::vector<std::string>& names, const std::vector<int64_t>& rows) {
  return names[rows.front()] == "person" && names[rows[15]] == "cat" &&
         names[rows.back()] == "toothbrush";
}

}  // namespace

Labels::Labels(const tk::Node& config) {
  const tk::Node given = config["id2label"];
  row_count = given ? static_cast<int64_t>(given.size()) : config["num_labels"].as_or<int64_t>(2);
  if (row_count < 1 || row_count > 1'000'000) throw tk::BadInput("config.json lists no classes");
  std::vector<std::string> all;
  for (int64_t row = 0; row < row_count; ++row) {
    all.push_back(given ? given[std::to_string(row)].as<std::string>() : tk::concat("LABEL_", row));
    rows.push_back(row);
  }
  ids = rows;
  const std::vector<int64_t> cocos = coco_ids();
  if (row_count == kCocoIds && has_cocos_at(all, cocos)) rows = cocos;
  are_cocos = rows.size() == cocos.size() && has_cocos_at(all, rows);
  if (are_cocos) ids = cocos;

  std::set<std::string> seen;
  for (const int64_t row : rows) {
    std::string name = all[row];
    for (const auto& [other, own] : kSpellings) {
      if (are_cocos && name == other) name = own;
    }
    names.push_back(seen.insert(name).second ? name : tk::concat(name, " (", row, ")"));
  }
}

void Labels::describe(const tk::NodeWriter& description) const {
  description.set("classes", names);
  description.set("category_ids", ids);
  for (const auto& [other, own] : kSpellings) {
    if (are_cocos) description["class_aliases"].set(other, own);
  }
}

}  // namespace hugging_face
