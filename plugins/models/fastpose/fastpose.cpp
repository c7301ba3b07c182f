// FastPose, of "AlphaPose" (Fang et al., TPAMI 2022).
#include "common/poses/pose_network.hpp"

namespace {

class FastPose : public common::PoseNetwork {
 public:
  explicit FastPose(const tk::Setup& setup) {
    const int64_t joints = common::describe_pose_task(setup);
    const tk::Scope s;
    const auto width = setup.options["width"].as<int64_t>();
    add(common::pose_trunk(setup,
                           {.gated = true,
                            .deformable_stages = setup.options["deformable_stages"].list<int64_t>(),
                            .deformable_groups = setup.options["deformable_groups"].as<int64_t>(),
                            .modulated = setup.options["modulated"].as<bool>()}));
    add_shuffle();  // [B, 512, H/16, W/16]
    add(tk::nn::ConvNormAct(s / "duc1", 512, 1024, {.kernel = 3}));
    add_shuffle();  // [B, 256, H/8, W/8]
    add(tk::nn::ConvNormAct(s / "duc2", 256, 4 * width, {.kernel = 3}));
    add_shuffle();  // [B, width, H/4, W/4]
    add(common::map_head(s / "conv_out", width, joints, 3));
  }
};

}  // namespace

TK_PLUGIN(tk::model<FastPose>("fastpose"))
