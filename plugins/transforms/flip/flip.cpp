#include <numeric>

#include "common/volumes/regrid.hpp"
#include "toolkit/sdk.hpp"
#include "toolkit/sdk/geometry.hpp"

namespace {

class Flip {
 public:
  explicit Flip(const tk::Setup& setup)
      : horizontal_(setup.options["horizontal"].as<double>()),
        vertical_(setup.options["vertical"].as<double>()),
        depth_(setup.options["depth"].as<double>()) {
    const auto pairs = setup.options["swap"].list<int64_t>();
    if (pairs.empty()) return;
    if (pairs.size() % 2 != 0 ||
        std::cmp_greater(std::ranges::max(pairs), setup.description["classes"].size()))
      throw tk::BadInput("swap must be pairs of the classes' ids, which count from 1");
    mirrored_ids_.resize(256);
    std::iota(mirrored_ids_.begin(), mirrored_ids_.end(), 0);
    for (size_t i = 0; i < pairs.size(); i += 2)
      std::swap(mirrored_ids_[pairs[i]], mirrored_ids_[pairs[i + 1]]);
  }

  void apply(tk::Record sample, const tk::Sink& emit) const {
    tk::Random random;
    const bool swaps_sides = random.chance(horizontal_);
    if (swaps_sides && !mirrored_ids_.empty()) swap_classes(sample);
    if (common::image_of(sample).rank() == 4) {
      common::reorder(sample,
                      {.reversed = {swaps_sides, random.chance(vertical_), random.chance(depth_)}});
      emit(sample);
      return;
    }
    const tk::Size size = tk::image_size(sample);
    if (swaps_sides) mirror(sample, 2, {.scale_x = -1, .shift_x = static_cast<double>(size.width)});
    if (random.chance(vertical_))
      mirror(sample, 1, {.scale_y = -1, .shift_y = static_cast<double>(size.height)});
    emit(sample);
  }

 private:
  void swap_classes(tk::Record& sample) const {
    for (tk::Field& field : sample.fields()) {
      if (!tk::holds_classes(field) && field.name != "annotated") continue;
      const auto former = field.tensor.values<uint8_t>();
      const auto swapped = tk::Tensor::create<uint8_t>(field.tensor.shape());
      if (field.name == "annotated") {
        for (size_t k = 0; k < former.size(); ++k) swapped[k] = former[mirrored_ids_[k + 1] - 1];
      } else {
        std::ranges::transform(former, swapped.begin(),
                               [&](uint8_t id) { return mirrored_ids_[id]; });
      }
      field.tensor = swapped.tensor();
      sample.set(field);
    }
  }

  static void mirror(tk::Record& sample, int64_t dimension, const tk::AxisMap& map) {
    for (tk::Field& field : sample.fields()) {
      if (field.role == TK_ROLE_KEYPOINTS) {
        throw tk::BadInput("it cannot mirror '", field.name,
                           "', as it knows no left and right joints");
      }
      if (!tk::is_dense(field)) continue;
      field.tensor = tk::flip(field.tensor, {dimension});
      sample.set(field);
    }
    tk::move_geometry(sample, map);
  }

  double horizontal_;
  double vertical_;
  double depth_;
  std::vector<uint8_t> mirrored_ids_;  ///< By id; empty if none changes.
};

}  // namespace

TK_PLUGIN(tk::transform<Flip>("flip"))
