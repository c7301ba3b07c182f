#include "common/masks/labels.hpp"
#include "common/volumes/grid.hpp"
#include "toolkit/sdk.hpp"

namespace {

constexpr int64_t kLocations = 1024;

/// Collects about kLocations voxels, evenly over all that it is shown.
class Locations {
 public:
  void add(int64_t voxel) {
    if (seen_++ % stride_ != 0) return;
    kept_.push_back(voxel);
    if (std::ssize(kept_) < 2 * kLocations) return;
    for (int64_t i = 0; i < kLocations; ++i) kept_[i] = kept_[2 * i];
    kept_.resize(kLocations);
    stride_ *= 2;
  }

  /// Adds exactly kLocations, unless there are none.
  void append_to(std::vector<int64_t>& all) const {
    for (int64_t i = 0; !kept_.empty() && i < kLocations; ++i)
      all.push_back(kept_[i * std::ssize(kept_) / kLocations]);
  }

 private:
  std::vector<int64_t> kept_;
  int64_t seen_ = 0;
  int64_t stride_ = 1;
};

struct ClassLocations {
  static void apply(tk::Record sample, const tk::Sink& emit) {
    const auto ids = sample["mask"].values<uint8_t>();
    const int64_t voxels = common::voxel_count(common::extent_of(ids.tensor()));
    const bool is_partly_ignored = std::ranges::count(ids.first(voxels), common::kIgnored) > 0;
    std::vector<Locations> of_class(common::kIgnored);
    Locations annotated;
    for (int64_t i = 0; i < std::ssize(ids); ++i) {
      if (ids[i] == common::kIgnored) continue;
      if (ids[i] != 0) of_class[ids[i]].add(i % voxels);
      if (is_partly_ignored && i < voxels) annotated.add(i);
    }
    std::vector<int64_t> rows;
    for (const Locations& locations : of_class) locations.append_to(rows);
    sample.set("class_locations",
               tk::Tensor::from(rows, {std::ssize(rows) / kLocations, kLocations}));
    rows.clear();
    annotated.append_to(rows);
    if (!rows.empty()) sample.set("annotated_locations", tk::Tensor::from(rows));
    emit(sample);
  }
};

}  // namespace

TK_PLUGIN(tk::transform<ClassLocations>("class_locations"))
