// Small datasets of keypoints, and a small network for them.
#pragma once

#include "support/scratch.hpp"

namespace toolkit::test {

/// The flags of the smallest HRNet, on small crops.
inline constexpr const char* kTinyPoseNetwork =
    "--plugin hrnet --threads 1 --backbone none --set input_size=32,32 --set model.modules=1,1,1 "
    "--set model.blocks2=1,1 --set model.blocks3=1,1,1 --set model.blocks4=1,1,1,1 "
    "--set model.channels2=4,4 --set model.channels3=4,4,4 --set model.channels4=4,4,4,4 ";

/// In YOLO's format, with no split but "train": image i of ten has i % 3 fish.
inline void write_fish(const Scratch& scratch, const std::string& folder) {
  for (int i = 0; i < 10; ++i) {
    scratch.write_image(fmt::format("{}/images/{}.ppm", folder, i), 64 + i, 64);
    std::string lines;
    for (int fish = 0; fish < i % 3; ++fish)
      lines += fmt::format("0 .5 {0} .6 .2 .3 {0} 2 .7 {0} 2\n", 0.3 + 0.4 * fish);
    scratch.write(fmt::format("{}/labels/{}.txt", folder, i), lines);
  }
  scratch.write(folder + "/data.yaml", "train: images\nnames: [fish]\nkpt_shape: [2, 3]\n");
}

}  // namespace toolkit::test
