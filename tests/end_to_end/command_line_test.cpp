#include "host/base/yaml.hpp"
#include "support/command_test.hpp"

namespace toolkit::test {
namespace {

class CommandLine : public CommandTest {
 protected:
  static Strings ssd(const std::string& flags) {
    return split("--plugin ssd_resnet34 " + flags, ' ');
  }
  Json config(const std::string& flags) const {
    return parse_yaml(succeed("train", ssd(flags + " --print-config")).out, "the output");
  }
  std::string why_not(const std::string& flags) const { return error_of("train", ssd(flags)); }
};

TEST_F(CommandLine, FlagsOverrideTheConfigWhichOverridesTheRecipe) {
  scratch.write("mine.yaml", "train: {epochs: 7, batch_size: 3}\noptimizer: {lr: 0.5}");
  const Json tree = config("--config mine.yaml --epochs=9 --set optimizer.lr=0.25 --data absent");
  EXPECT_EQ(tree["train"]["epochs"], 9);
  EXPECT_EQ(tree["train"]["batch_size"], 3);
  EXPECT_EQ(tree["optimizer"]["lr"], 0.25);
  EXPECT_EQ(tree["optimizer"]["weight_decay"], 4e-5);
  EXPECT_THAT(listing(""), ElementsAre("mine.yaml"));
}

TEST_F(CommandLine, WhatCannotBeHonouredIsRefused) {
  EXPECT_THAT(why_not("--epochs 2 --epoch_size 3"),
              HasSubstr("'--epochs 2' and '--epoch_size 3' disagree"));
  EXPECT_THAT(why_not("--lr 1 --lr 2"), HasSubstr("both '1' and '2'"));
  const Outcome no_gpu =
      run("train", {"--plugin", "tiny", "--device", "cuda"}, {"CUDA_VISIBLE_DEVICES="});
  EXPECT_EQ(no_gpu.status, 2);
  EXPECT_THAT(no_gpu.err, HasSubstr(is_cuda_build() ? "supports cpu and cuda, but finds no GPU"
                                                    : "supports only --device cpu"));
  EXPECT_THAT(why_not("--device_id 1"), HasSubstr("no device number 1"));
  EXPECT_THAT(why_not("--dataset cocoo"), HasSubstr("did you mean 'coco'"));
  EXPECT_THAT(why_not("--dataset voc"), HasSubstr("pass --data"));
  EXPECT_THAT(listing(""), IsEmpty());
}

TEST_F(CommandLine, BadUsageExitsWithTwoAndOneErrorLine) {
  EXPECT_THAT(why_not("--epoch 3"), HasSubstr("unknown flag '--epoch'; did you mean '--epochs'"));
  EXPECT_THAT(why_not("--epochs"), HasSubstr("epochs"));
  EXPECT_THAT(why_not("--epochs -1"), HasSubstr("at least 1"));
  EXPECT_THAT(why_not("stray"), HasSubstr("unexpected argument 'stray'"));
  EXPECT_THAT(why_not("--set seed"), HasSubstr("KEY=VALUE"));
  EXPECT_THAT(why_not("--set seed="), HasSubstr("the value is empty"));
  EXPECT_THAT(why_not("--max-time soon"), HasSubstr("30m"));
  EXPECT_THAT(why_not("--config absent.yaml"), HasSubstr("absent.yaml: cannot open"));
  EXPECT_THAT(why_not("--data absent"), HasSubstr("absent: no such file or folder"));
  EXPECT_THAT(
      error_of("train", {}),
      HasSubstr("--plugin NAME: blocks, fickle, fusions, quirks, scripted, tiny, "
                "detr, dfine, fastpose, fastpose_duc, hrnet, nnunet, pranet, rfdetr, simplepose, "
                "ssd_mobilenet_v1_fpn, ssd_mobilenet_v2, ssd_resnet34, "
                "ssd_resnet50_fpn, ssd_vgg16, unet_pipe, vitpose"));
  EXPECT_THAT(error_of("eval", {}), HasSubstr("--checkpoint FILE"));
  EXPECT_THAT(error_of("eval", {"--metric", "coco_bbox"}), HasSubstr("go together"));
  EXPECT_THAT(error_of("predict", {"--checkpoint", "c"}), HasSubstr("name the files"));
  EXPECT_THAT(error_of("data", {"check"}), HasSubstr("PATH"));
  EXPECT_THAT(error_of("plugins", {"remove"}), HasSubstr("list"));
}

TEST_F(CommandLine, HelpShowsTheChosenPluginsOptions) {
  EXPECT_THAT(succeed("train", ssd("--help")).out,
              AllOf(HasSubstr("--max-steps"), HasSubstr("codec.min_scale=0.2"),
                    HasSubstr("model.class_prior=0.01"), HasSubstr("optimizer.lr=0.05"),
                    HasSubstr("--epoch_size")));
  for (const std::string command : {"train", "eval", "predict", "export", "data", "plugins"}) {
    EXPECT_THAT(succeed(command, {"-h"}).out,
                AllOf(HasSubstr("Usage: toolkit-" + command), Not(HasSubstr("min_scale"))));
  }
}

}  // namespace
}  // namespace toolkit::test
