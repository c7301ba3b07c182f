// FastPose with several convolutions after each pixel shuffle.
#include "common/poses/pose_network.hpp"

namespace {

class FastPoseDuc : public common::PoseNetwork {
 public:
  explicit FastPoseDuc(const tk::Setup& setup) {
    const int64_t joints = common::describe_pose_task(setup);
    const tk::Scope s;
    const auto trunk = setup.options["trunk"].as<std::string>();
    const auto counts = setup.options["convolutions"].list<int64_t>();
    if (counts.size() != 3) throw tk::BadInput("convolutions must be three numbers");
    add(common::pose_trunk(setup, {.gated = trunk != "plain", .unshuffle = trunk == "shuffle"}));
    for (int64_t stage = 0; stage < 3; ++stage) {
      const tk::Scope duc = s / tk::concat("duc", stage + 1);
      const int64_t width = 512 >> stage;
      add_shuffle();  // [B, 512, H/16, W/16], [B, 256, H/8, W/8], [B, 128, H/4, W/4]
      for (int64_t n = 0; n < counts[stage]; ++n)
        add(tk::nn::ConvNormAct(duc / (3 * n + 1), duc / (3 * n + 2), width,
                                n + 1 < counts[stage] ? width : 2 * width, {.kernel = 3}));
    }
    add(common::map_head(s / "conv_out", 256, joints, 3));
  }
};

}  // namespace

TK_PLUGIN(tk::model<FastPoseDuc>("fastpose_duc"))
