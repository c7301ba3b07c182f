#include <dlfcn.h>

#include "support/command_test.hpp"
#include "support/file_size_limit.hpp"
#include "toolkit/embed.hpp"

namespace toolkit::test {
namespace {

class ScansAndVideos : public CommandTest {
 protected:
  static std::string case_file(const std::string& name) {
    return TOOLKIT_SOURCE_FOLDER "/tests/cases/" + name;
  }
  static Strings predicting(const std::string& name, const Strings& inputs) {
    Strings words{"--checkpoint", case_file(name + "/model.safetensors"), "--out", "out"};
    for (const std::string& input : inputs) words.push_back(fs::path(case_file(name)) / input);
    return words;
  }
};

TEST_F(ScansAndVideos, APortraitClipGetsTheMaskOfThePictureThatAPlayerShows) {
  succeed("predict", predicting("portrait_video", {"same.png", "clip.mp4"}));
  scratch.write("truth/a.png", read("out/same.png"));
  scratch.write("found/a.png", read("out/clip.mp4/000000.png"));
  const Strings scoring =
      split("--metric label_scores --truth truth --predictions found --json", ' ');
  EXPECT_GT(succeed("eval", scoring).json()["metrics"]["dice"], 0.8);
}

TEST_F(ScansAndVideos, OnlyTheScanThatLostItsInterceptIsWarnedOf) {
  EXPECT_THAT(succeed("predict", predicting("ct_units", {"first.nii.gz", "second.nii.gz"})).err,
              AllOf(HasSubstr("second.nii.gz: its values, from 24 to 1164, are not in Hounsfield"),
                    Not(HasSubstr("first.nii.gz: its values"))));
}

TEST_F(ScansAndVideos, AFullDiskIsStatus1AndLeavesTheEarlierResult) {
  const Strings scan = predicting("ct_units", {case_file("segment_names/data/images/case_0.nrrd")});
  const Strings clip = predicting("portrait_video", {"clip.mp4"});
  for (const auto& [words, result] :
       {std::pair{scan, "out/case_0.nrrd"}, {clip, "out/overlays/clip.mp4"}}) {
    succeed("predict", words);
    const std::string earlier = read(result);
    const auto on_full_disk = [&](const Strings& arguments) {
      const FileSizeLimit limit(earlier.size() - 1);
      return run("predict", arguments).status;
    };
    EXPECT_EQ(on_full_disk(words), 1) << result;
    EXPECT_EQ(read(result), earlier);
  }
}

TEST_F(ScansAndVideos, OpeningANetworkLeavesOpenCvsThreadsAsTheApplicationSetThem) {
  succeed("train", small_ssd() + split("--out run --max-steps 1 --no-eval", ' '));
  void* const plugin = dlopen(TOOLKIT_PLUGIN_FOLDER "/resize.so", RTLD_NOW);
  ASSERT_NE(plugin, nullptr);
  const auto set_threads =
      reinterpret_cast<void (*)(int)>(dlsym(plugin, "_ZN2cv13setNumThreadsEi"));
  const auto threads = reinterpret_cast<int (*)()>(dlsym(plugin, "_ZN2cv13getNumThreadsEv"));
  set_threads(2);
  ASSERT_EQ(threads(), 2);
  const tk::Network network({.checkpoint = scratch / "run"});
  EXPECT_EQ(threads(), 2);
}

}  // namespace
}  // namespace toolkit::test
