#include "common/volumes/regrid.hpp"
#include "toolkit/sdk.hpp"
#include "toolkit/sdk/geometry.hpp"

namespace {

class Flip {
 public:
  explicit Flip(const tk::Setup& setup)
      : horizontal_(setup.options["horizontal"].as<double>()),
        vertical_(setup.options["vertical"].as<double>()),
        depth_(setup.options["depth"].as<double>()) {}

  void apply(tk::Record sample, const tk::Sink& emit) const {
    tk::Random random;
    if (common::image_of(sample).rank() == 4) {
      common::reorder(sample, {.reversed = {random.chance(horizontal_), random.chance(vertical_),
                                            random.chance(depth_)}});
      emit(sample);
      return;
    }
    const tk::Size size = tk::image_size(sample);
    if (random.chance(horizontal_))
      mirror(sample, 2, {.scale_x = -1, .shift_x = static_cast<double>(size.width)});
    if (random.chance(vertical_))
      mirror(sample, 1, {.scale_y = -1, .shift_y = static_cast<double>(size.height)});
    emit(sample);
  }

 private:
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
};

}  // namespace

TK_PLUGIN(tk::transform<Flip>("flip"))
