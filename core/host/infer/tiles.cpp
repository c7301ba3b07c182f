#include "host/infer/tiles.hpp"

#include <ATen/ops/eye.h>
#include <ATen/ops/tensor.h>

#include "host/base/error.hpp"
#include "host/base/rounding.hpp"

namespace toolkit {
namespace {

constexpr int64_t kSmallestTile = 16;
constexpr size_t kMostTiles = 20'000;

std::vector<int64_t> tile_starts(int64_t extent, int64_t size, double overlap) {
  const int64_t room = std::max<int64_t>(extent - size, 0);
  const int64_t steps =
      divide_up(room, size - static_cast<int64_t>(overlap * static_cast<double>(size)));
  std::vector<int64_t> starts{0};
  for (int64_t step = 1; step <= steps; ++step) starts.push_back(room * step / steps);
  return starts;
}

}  // namespace

Json Tiling::filters_of(const Recipe& recipe) {
  Json filters = Json::object();
  for (const auto& [name, entry] : recipe.at("filters").items()) {
    if (member(entry, "tile_size").is_number_integer() && member(entry, "tile_overlap").is_number())
      filters[name] = entry;
  }
  return filters;
}

Tiling::Tiling(const Recipe& recipe) {
  if (!recipe.text("detector.source").empty()) return;
  for (const Json& entry : filters_of(recipe)) {
    size_ = entry["tile_size"];
    overlap_ = std::clamp(entry["tile_overlap"].get<double>(), 0.0, 0.9);
  }
  if (size_ != 0 && size_ < kSmallestTile)
    throw InputError("--tile is a tile's side in pixels, from {}, and not {}", kSmallestTile,
                     size_);
}

std::vector<Tiling::Window> Tiling::windows_of(const Record& source) const {
  std::vector<Window> windows;
  const Field* const image = source.image();
  if (size_ == 0 || image == nullptr) return windows;
  if (image->tensor.dim() != 3) throw InputError("--tile cuts images; for volumes, use --window");
  const int64_t height = image->tensor.size(1);
  const int64_t width = image->tensor.size(2);
  if (std::max(height, width) <= size_) return windows;
  const std::vector<int64_t> tops = tile_starts(height, size_, overlap_);
  const std::vector<int64_t> lefts = tile_starts(width, size_, overlap_);
  if (tops.size() * lefts.size() > kMostTiles) {
    throw InputError("{}: it would make {} tiles, and the most is {}; raise --tile",
                     source.text("name"), tops.size() * lefts.size(), kMostTiles);
  }
  for (const int64_t top : tops) {
    for (const int64_t left : lefts)
      windows.push_back({left, top, std::min(left + size_, width), std::min(top + size_, height)});
  }
  return windows;
}

Record Tiling::cut(const Record& source, const Window& window) {
  const auto [left, top, right, bottom] = window;
  Field image = *source.image();
  image.tensor = image.tensor.slice(1, top, bottom).slice(2, left, right);
  const at::Tensor to_source = at::eye(3, at::kDouble);
  to_source[0][2].fill_(left);
  to_source[1][2].fill_(top);
  return {{image, {"to_source", to_source}}, source.texts};
}

void Tiling::mark(Record& prediction, const Window& window) {
  const Field* const boxes = prediction.with_role(TK_ROLE_BOXES);
  if (boxes == nullptr || prediction.find("labels") == nullptr)
    throw InputError(
        "--tile is for networks that find boxes or objects' masks, and for a --detector; for other "
        "masks, use --window");
  prediction.set(
      {"tiles",
       at::tensor(at::IntArrayRef(window)).to(at::kFloat).expand({boxes->tensor.size(0), 4}),
       TK_ROLE_PER_OBJECT});
}

}  // namespace toolkit
