#include "common/geometry.hpp"
#include "toolkit/sdk.hpp"

namespace {

class Flip {
 public:
  explicit Flip(const tk::Setup& setup)
      : horizontal_(setup.options["horizontal"].as<double>()),
        vertical_(setup.options["vertical"].as<double>()) {}

  void apply(tk::Record sample, const tk::Sink& emit) const {
    const common::Size size = common::image_size(sample);
    tk::Random random;
    if (random.chance(horizontal_))
      mirror(sample, 2, {.scale_x = -1, .shift_x = static_cast<double>(size.width)});
    if (random.chance(vertical_))
      mirror(sample, 1, {.scale_y = -1, .shift_y = static_cast<double>(size.height)});
    emit(sample);
  }

 private:
  static void mirror(tk::Record& sample, int64_t dimension, const common::AxisMap& map) {
    for (tk::Field& field : sample.fields()) {
      if (field.role == TK_ROLE_KEYPOINTS) {
        throw tk::BadInput("it cannot mirror '", field.name,
                           "', as it knows no left and right joints");
      }
      if (!common::is_dense(field)) continue;
      field.tensor = tk::flip(field.tensor, {dimension});
      sample.set(field);
    }
    common::move_geometry(sample, map);
  }

  double horizontal_;
  double vertical_;
};

}  // namespace

TK_PLUGIN(tk::transform<Flip>("flip"))
