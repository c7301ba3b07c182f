#include <sys/wait.h>

#include "support/results_test.hpp"

namespace toolkit::test {
namespace {

class Memory : public ResultsTest {
 protected:
  static constexpr rlim_t kLimit = rlim_t{3} << 30;

  /// The most bytes that were resident during a command, which must succeed.
  int64_t peak_of(const std::string& command, const std::string& flags) const {
    int status = 0;
    rusage usage{};
    wait4(start(command, words(flags)), &status, 0, &usage);
    EXPECT_EQ(status, 0) << flags;
    return usage.ru_maxrss * 1024;
  }
  /// A header, and then zeros that take no room on the disk.
  void write_sparse(const std::string& name, const std::string& header, uintmax_t zeros) const {
    fs::resize_file(scratch.write(name, header), header.size() + zeros);
  }
  void write_zeros(const std::string& name, const std::string& shape, uintmax_t elements) const {
    const std::string header = fmt::format(
        "{:<118}", "{'descr': '<f4', 'fortran_order': False, 'shape': (" + shape + "), }");
    write_sparse(name, std::string("\x93NUMPY\x01\x00\x76\x00", 10) + header, 4 * elements);
  }
  void write_volumes(const std::string& folder, int side, int classes) const {
    const TestVolume volume{.size = {side, side, side}, .value = [=](int x, int y, int) {
                              return (x / 2 + y) % (classes + 1);
                            }};
    for (const char* file : {"images/a", "images/b", "labels/a", "labels/b"})
      scratch.write(fmt::format("{}/{}.nrrd", folder, file), volume.nrrd());
  }
};

TEST_F(Memory, ScoringTakesLittleMoreForAClassThanItsLogits) {
  constexpr int kSide = 64;
  std::map<int, int64_t> peaks;
  for (const int classes : {2, 22}) {
    const std::string name = std::to_string(classes);
    write_volumes("data" + name, kSide, classes);
    succeed("train",
            words(small_unet() +
                  fmt::format("--data data{0} --out run{0} --max-steps 0 --no-eval "
                              "--crop_size 8,8,8 --set metrics.label_scores.distances=false",
                              name)));
    peaks[classes] = peak_of("eval", "--threads 1 --workers 1 --checkpoint run" + name);
  }
  // A logit has 4 bytes.
  EXPECT_LT((peaks[22] - peaks[2]) / (20 * kSide * kSide * kSide), 12);
}

TEST_F(Memory, ABatchOfLargePhotosIsNotHeldAtFullSize) {
  train_boxes();
  constexpr int64_t kPhotoBytes = int64_t{3} * 3000 * 3000;
  // A small one comes first, which must not be taken as the size of all.
  scratch.write_image("photos/0.ppm");
  for (int i = 1; i < 32; ++i)
    write_sparse(fmt::format("photos/{}.ppm", i), "P6\n3000 3000\n255\n", kPhotoBytes);
  const int64_t single = peak_of("predict", "--checkpoint boxes photos/1.ppm --out one");
  const int64_t batched = peak_of("predict", "--checkpoint boxes photos --batch-size 32 --out all");
  EXPECT_LT(batched - single, 18 * kPhotoBytes);
}

TEST_F(Memory, AnInputThatIsTooLargeIsNamedAndTheOthersAreWritten) {
  train_solid();
  for (const char* name : {"in/a.nrrd", "in/z.nrrd"}) scratch.write(name, TestVolume().nrrd());
  write_zeros("in/large.npy", "1024, 1024, 1024", 1 << 30);
  const Outcome read = run_within(RLIMIT_DATA, kLimit, "predict", "--checkpoint solid in --out o");
  EXPECT_EQ(read.status, 2);
  EXPECT_THAT(read.err, HasSubstr("in/large.npy: out of memory while reading it"));
  EXPECT_THAT(listing("o"), ElementsAre(".toolkit-results", "a.nrrd", "z.nrrd"));

  // It is small on the disk, and large at the network's spacing.
  scratch.write("in/large.nrrd",
                TestVolume{.steps = {{{300, 0, 0}, {0, 300, 0}, {0, 0, 600}}}}.nrrd());
  const Outcome prepared = run_within(RLIMIT_DATA, kLimit, "predict",
                                      "--checkpoint solid in/large.nrrd in/z.nrrd --out p "
                                      "--set transforms.resample.spacing=1");
  EXPECT_EQ(prepared.status, 2);
  EXPECT_THAT(prepared.err, HasSubstr("in/large.nrrd: "));
  EXPECT_TRUE(exists("p/z.nrrd"));

  write_zeros("raw/large.npy", "1, 1, 1024, 1024, 1024", 1 << 30);
  write_zeros("raw/small.npy", "1, 1, 8, 8, 8", 512);
  const Outcome raw =
      run_within(RLIMIT_DATA, kLimit, "predict", "--checkpoint solid --raw raw --out r");
  EXPECT_THAT(raw.err, HasSubstr("raw/large.npy: out of memory"));
  EXPECT_TRUE(exists("r/small.0.npy"));
}

TEST_F(Memory, RunningOutNamesTheWorkAndWhatToLower) {
  train_solid();
  const Outcome scoring =
      run_within(RLIMIT_DATA, kLimit, "eval", "--checkpoint solid --window 1024");
  EXPECT_EQ(scoring.status, 1);
  EXPECT_THAT(scoring.err, AllOf(HasSubstr("error: out of memory while sliding windows over "),
                                 HasSubstr("smaller --window")));
  const Outcome training = run_within(
      RLIMIT_DATA, kLimit, "train",
      small_unet() + "--set dataset.size=16 --crop_size 1024,1024,1024 --bs 2 --out run");
  EXPECT_EQ(training.status, 1);
  EXPECT_THAT(training.err, AllOf(HasSubstr("error: out of memory while training in batches of 2"),
                                  HasSubstr("--batch-size"), HasSubstr("transforms.patches.size")));
}

TEST_F(Memory, WeightsThatAreBestForSeveralClassesAreStoredOnce) {
  write_volumes("data", 12, 3);
  succeed("train", words(small_unet() + "--data data --out run --epochs 1"));
  ASSERT_EQ(listing("run/best_per_class").size(), 3);
  for (const std::string& name : listing("run/best_per_class"))
    EXPECT_TRUE(
        fs::equivalent(scratch / "run/best_per_class/" + name, scratch / "run/best.safetensors"));
}

}  // namespace
}  // namespace toolkit::test
