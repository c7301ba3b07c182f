#include "support/clinic_files.hpp"
#include "support/command_test.hpp"

namespace toolkit::test {
namespace {

class ClinicRuns : public CommandTest {
 protected:
  /// Four patients with an RTSTRUCT or a SEG, and a fifth whose RTSTRUCT is of another scan.
  void SetUp() override {
    for (int patient = 1; patient <= 5; ++patient) {
      clinic::Scan scan{.patient = patient};
      scan.volume.size = {8, 8, 4};
      scan.volume.value = [=](int x, int y, int) { return x < 4 && y < 4 ? 60 + patient : -1000; };
      scan.write(scratch, fmt::format("data/case_{}/CT", patient));
      scan.series = patient >= 4 ? 2 : 1;
      scan.frame_of_reference = patient == 5 ? 2 : 1;
      scratch.write(fmt::format("data/case_{}/labels.dcm", patient),
                    patient == 1 ? scan.seg({{"organ"}, 4, {{1, {0, 0, 1}, std::vector(16, 1)}}})
                                 : scan.rtstruct({{"organ", {{1, clinic::around(0, 0, 3, 3)}}}}));
    }
  }
  Outcome keep(const Outcome& outcome) {
    said += outcome.out + outcome.err;
    return outcome;
  }
  Outcome must(const std::string& command, const std::string& words) {
    return keep(succeed(command, split(words, ' ')));
  }

  std::string said;
};

TEST_F(ClinicRuns, APatientsTagsReachOnlyTheDicomResults) {
  EXPECT_THAT(keep(run("data", {"check", "data"})).out,
              HasSubstr("case_5/labels.dcm: it refers to another"));
  must("data", "pack data --out shards --skip-bad");
  must("train",
       "--plugin unet_pipe --threads 1 --n_feat 8 --set model.depth=1 --data data --skip-bad "
       "--epochs 1 --out run");
  must("eval",
       "--checkpoint run --data data --skip-bad --split train --out scored --overlay --report "
       "scored");
  for (const char* format : {"rtstruct", "seg", "slicer"})
    must("predict",
         fmt::format("--checkpoint run data/case_2/CT --out {0} --set writer.use={0}", format));
  must("eval", "--metric label_scores --truth data/case_2/labels.dcm --predictions seg/CT.seg.dcm");
  EXPECT_EQ(keep(run("eval", split("--metric label_scores --truth data/case_1/labels.dcm "
                                   "--predictions rtstruct/CT.rtstruct.dcm",
                                   ' ')))
                .status,
            2);

  Strings with_tags;
  std::set<std::string> kinds;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(scratch.path())) {
    const fs::path name = entry.path().lexically_relative(scratch.path());
    if (entry.is_directory() || *name.begin() == "data") continue;
    kinds.insert(name.extension());
    const std::string bytes = read_bytes(entry.path());
    const auto is_there = [&](const std::string& tag) {
      return bytes.find(tag) != std::string::npos;
    };
    if (std::ranges::any_of(clinic::kPatientTags, is_there)) with_tags.push_back(name);
  }
  EXPECT_THAT(kinds, ::testing::IsSupersetOf({".tar", ".safetensors", ".html", ".yaml", ".nrrd"}));
  EXPECT_THAT(with_tags,
              ::testing::UnorderedElementsAre("rtstruct/CT.rtstruct.dcm", "seg/CT.seg.dcm"));
  for (const std::string& tag : clinic::kPatientTags) EXPECT_THAT(said, Not(HasSubstr(tag)));
}

}  // namespace
}  // namespace toolkit::test
