// D-FINE's five published sizes, as values of its plugin's options.
#pragma once

#include <array>
#include <map>
#include <string>

#include "toolkit/sdk/tensor.hpp"

namespace common {

inline constexpr std::array kDfineSizes{"nano", "small", "medium", "large", "xlarge"};

using DfineShape = std::map<std::string, tk::Shape>;

inline DfineShape dfine_shape(const std::string& size) {
  using Row = std::array<tk::Shape, kDfineSizes.size()>;
  // clang-format off
  const std::map<std::string, Row> table{
      {"stem_channels",   {{{16, 16}, {16, 16}, {24, 32}, {32, 48}, {32, 64}}}},
      {"middle_channels", {{{16, 32, 64, 128}, {16, 32, 64, 128}, {32, 64, 128, 256},
                            {48, 96, 192, 384}, {64, 128, 256, 512}}}},
      {"stage_channels",  {{{64, 256, 512, 1024}, {64, 256, 512, 1024}, {96, 384, 768, 1536},
                            {128, 512, 1024, 2048}, {128, 512, 1024, 2048}}}},
      {"stage_blocks",    {{{1, 1, 2, 1}, {1, 1, 2, 1}, {1, 1, 3, 1}, {1, 1, 3, 1}, {1, 2, 5, 2}}}},
      {"stage_layers",    {{{3, 3, 3, 3}, {3, 3, 3, 3}, {4, 4, 4, 4}, {6, 6, 6, 6}, {6, 6, 6, 6}}}},
      {"affine",          {{{1}, {1}, {1}, {0}, {0}}}},
      {"encoder_width",   {{{128}, {256}, {256}, {256}, {384}}}},
      {"encoder_hidden",  {{{512}, {1024}, {1024}, {1024}, {2048}}}},
      {"branch_width",    {{{21}, {64}, {128}, {128}, {192}}}},
      {"branch_blocks",   {{{2}, {1}, {2}, {3}, {3}}}},
      {"decoder_width",   {{{128}, {256}, {256}, {256}, {256}}}},
      {"decoder_hidden",  {{{512}, {1024}, {1024}, {1024}, {1024}}}},
      {"decoder_layers",  {{{3}, {3}, {4}, {6}, {6}}}},
      {"points",          {{{6, 6}, {3, 6, 3}, {3, 6, 3}, {3, 6, 3}, {3, 6, 3}}}}};
  // clang-format on
  const auto column = std::ranges::find(kDfineSizes, size) - kDfineSizes.begin();
  DfineShape shape;
  for (const auto& [option, row] : table) shape[option] = row.at(column);
  return shape;
}

}  // namespace common
