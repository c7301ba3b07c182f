// "Simple Baselines for Human Pose Estimation and Tracking" (Xiao et al., ECCV 2018).
#include "common/poses/pose_network.hpp"

namespace {

class SimplePose : public common::PoseNetwork {
 public:
  explicit SimplePose(const tk::Setup& setup) {
    const int64_t joints = common::describe_pose_task(setup);
    const tk::Scope s;
    const auto widths = setup.options["widths"].list<int64_t>();
    if (widths.size() != 3) throw tk::BadInput("widths must be three numbers");
    add(common::pose_trunk(setup, {}));
    // The published deviation, 0.001, is no larger than Adam's first step, which would erase it.
    for (int64_t i = 0; i < 3; ++i) {  // To H/16, H/8 and H/4.
      add(tk::nn::ConvNormAct(s / "deconv_layers" / (3 * i), s / "deconv_layers" / (3 * i + 1),
                              i == 0 ? 2048 : widths[i - 1], widths[i],
                              {.kernel = 4,
                               .stride = 2,
                               .padding = 1,
                               .transposed = true,
                               .weight_init = tk::Init::normal(0.02)}));
    }
    add(common::map_head(s / "final_layer", widths[2], joints, 1));
  }
};

}  // namespace

TK_PLUGIN(tk::model<SimplePose>("simplepose"))
