#include <map>
#include <numeric>

#include "common/boxes/objects.hpp"
#include "common/volumes/grid.hpp"
#include "toolkit/sdk.hpp"

namespace {

using common::Extent;

/// Neighbouring voxels of one row, which counts through the slices.
struct Run {
  int64_t row;
  int64_t begin;
  int64_t end;

  auto operator<=>(const Run&) const = default;
};

/// The runs of each group, where `group_of` gives 0 for the ids that are in none.
template <class GroupOf>
std::map<uint8_t, std::vector<Run>> runs_of(std::span<const uint8_t> ids, const Extent& extent,
                                            const GroupOf& group_of) {
  std::map<uint8_t, std::vector<Run>> runs;
  for (int64_t line = 0; line * extent[0] < std::ssize(ids); ++line) {
    const uint8_t* const row = ids.data() + line * extent[0];
    for (int64_t begin = 0, end = 0; begin < extent[0]; begin = end) {
      const uint8_t group = group_of(row[begin]);
      while (end < extent[0] && group_of(row[end]) == group) ++end;
      if (group != 0) runs[group].push_back({line % (extent[1] * extent[2]), begin, end});
    }
  }
  return runs;
}

/// The runs outside the largest part, where voxels that share a corner are connected. Parts of the
/// same size all count as the largest. No two runs overlap.
std::vector<Run> outside_largest(std::vector<Run> runs, int64_t height) {
  std::ranges::sort(runs);
  std::vector<size_t> parents(runs.size());
  std::iota(parents.begin(), parents.end(), 0);
  const auto root_of = [&](size_t i) {
    while (parents[i] != i) i = parents[i] = parents[parents[i]];
    return i;
  };
  for (size_t i = 0; i < runs.size(); ++i) {
    const Run& run = runs[i];
    for (const auto& [dz, dy] : {std::pair(0, 0), {0, -1}, {-1, -1}, {-1, 0}, {-1, 1}}) {
      if (const int64_t y = run.row % height + dy; y < 0 || y >= height) continue;
      const int64_t row = run.row + dz * height + dy;
      auto other = std::ranges::partition_point(runs, [&](const Run& it) {
        return std::pair(it.row, it.end) < std::pair(row, run.begin);
      });
      for (; other != runs.end() && other->row == row && other->begin <= run.end; ++other)
        parents[root_of(i)] = root_of(other - runs.begin());
    }
  }
  std::vector<int64_t> sizes(runs.size());
  for (size_t i = 0; i < runs.size(); ++i) sizes[root_of(i)] += runs[i].end - runs[i].begin;
  const int64_t largest = std::ranges::max(sizes);
  std::vector<Run> outside;
  for (size_t i = 0; i < runs.size(); ++i) {
    if (sizes[root_of(i)] < largest) outside.push_back(runs[i]);
  }
  return outside;
}

class LargestComponent {
 public:
  explicit LargestComponent(const tk::Setup& setup)
      : joins_foreground_(setup.options["foreground"].as<bool>()),
        has_regions_(setup.description["statistics"]["regions"].size() > 0) {
    if (!joins_foreground_ || setup.options["classes"].size() > 0)
      wanted_ = common::wanted_classes(setup);
  }

  void apply(const tk::Record& /*source*/, tk::Record& prediction) const {
    if (!prediction.has("mask") || prediction["mask"].dtype() != TK_UINT8)
      throw tk::BadInput("it works on masks of classes, and this network predicts none");
    const tk::Tensor former = prediction["mask"];
    const Extent extent = common::extent_of(former);
    const auto mask = tk::Tensor::create<uint8_t>(former.shape());
    std::ranges::copy(former.values<uint8_t>(), mask.begin());
    const auto keep_largest = [&](std::span<const uint8_t> ids, const auto& group_of,
                                  bool clears_all) {
      for (const auto& [id, runs] : runs_of(ids, extent, group_of)) {
        for (const Run& run : outside_largest(runs, extent[1]))
          erase(mask, extent, run, clears_all ? 0 : id);
      }
    };
    if (joins_foreground_)
      keep_largest(
          mask.first(common::voxel_count(extent)), [](uint8_t id) { return id != 0 ? 1 : 0; },
          true);
    if (!wanted_.empty())
      keep_largest(
          mask,
          [&](uint8_t id) { return id != 0 && id <= wanted_.size() && wanted_[id - 1] ? id : 0; },
          has_regions_);
    prediction.set("mask", mask.tensor(), TK_ROLE_MASK);
  }

 private:
  /// Takes one class out of the run's voxels, and closes the gap in their layers; for 0, all
  /// classes.
  static void erase(std::span<uint8_t> mask, const Extent& extent, const Run& run, uint8_t id) {
    const int64_t voxels = common::voxel_count(extent);
    for (int64_t voxel = run.row * extent[0] + run.begin; voxel < run.row * extent[0] + run.end;
         ++voxel) {
      int64_t kept = voxel;
      for (int64_t i = voxel; i < std::ssize(mask); i += voxels) {
        const uint8_t own = std::exchange(mask[i], 0);
        if (id != 0 && own != id) mask[std::exchange(kept, kept + voxels)] = own;
      }
    }
  }

  bool joins_foreground_;
  bool has_regions_;          ///< Their voxels become background, as in nnU-Net.
  std::vector<bool> wanted_;  ///< By class; empty for none.
};

}  // namespace

TK_PLUGIN(tk::filter<LargestComponent>("largest_component"))
