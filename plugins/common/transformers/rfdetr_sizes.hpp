// RF-DETR's published sizes, by the names of the model's options.
#pragma once

#include <map>

#include "toolkit/sdk.hpp"

namespace common {

/// Each value is one number, but for "stages".
using RfdetrShape = std::map<std::string, tk::Shape>;

struct RfdetrSize {
  const char* name;
  int64_t side;  ///< Of the input that it was trained at.
  int64_t patch, windows, decoder_layers, queries;

  bool has_masks() const { return std::string_view(name).starts_with("seg-"); }

  RfdetrShape shape() const {
    const bool is_base = std::string_view(name) == "base";
    return {{"patch", {patch}},
            {"windows", {windows}},
            {"table", {is_base ? 37 : side / patch}},
            {"stages", is_base ? tk::Shape{2, 5, 8, 11} : tk::Shape{3, 6, 9, 12}},
            {"trunk_width", {384}},
            {"trunk_heads", {6}},
            {"fusion_blocks", {3}},
            {"width", {256}},
            {"hidden", {2048}},
            {"heads", {8}},
            {"sampling_heads", {16}},
            {"points", {2}},
            {"decoder_layers", {decoder_layers}},
            {"queries", {queries}},
            {"groups", {13}},
            {"mask_hidden", {1024}},
            {"mask_stride", {4}}};
  }
};

inline constexpr std::array<RfdetrSize, 11> kRfdetrSizes{{{"nano", 384, 16, 2, 2, 300},
                                                          {"small", 512, 16, 2, 3, 300},
                                                          {"medium", 576, 16, 2, 4, 300},
                                                          {"large", 704, 16, 2, 4, 300},
                                                          {"base", 560, 14, 4, 3, 300},
                                                          {"seg-nano", 312, 12, 1, 4, 100},
                                                          {"seg-small", 384, 12, 2, 4, 100},
                                                          {"seg-medium", 432, 12, 2, 5, 200},
                                                          {"seg-large", 504, 12, 2, 5, 300},
                                                          {"seg-xlarge", 624, 12, 2, 6, 300},
                                                          {"seg-xxlarge", 768, 12, 2, 6, 300}}};

inline const RfdetrSize& rfdetr_size(const std::string& name) {
  const auto found = std::ranges::find(kRfdetrSizes, name, &RfdetrSize::name);
  if (found == kRfdetrSizes.end()) throw tk::BadInput("RF-DETR has no size '", name, "'");
  return *found;
}

/// That size's shape, under the options that are set.
inline RfdetrShape rfdetr_shape(const RfdetrSize& size, const tk::Node& options) {
  RfdetrShape shape = size.shape();
  for (auto& [name, values] : shape) {
    if (options[name].kind() == TK_NODE_INT) values = {options[name].as<int64_t>()};
    if (options[name].size() > 0) values = options[name].list<int64_t>();
  }
  return shape;
}

}  // namespace common
