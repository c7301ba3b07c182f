#include <protozero/pbf_reader.hpp>

#include "host/report/meters.hpp"
#include "host/report/tensorboard.hpp"
#include "support/scratch.hpp"

namespace toolkit::test {
namespace {

TEST(Meters, TheMedianIsTheLowerMiddleOfTheWindowAndWeightsCountOnlyGlobally) {
  Meter meter(4);
  EXPECT_EQ(meter.text(), "-");
  meter.update(100, 6);
  for (const double value : {4, 1, 3, 2}) meter.update(value);
  EXPECT_EQ(meter.median(), 2);
  EXPECT_EQ(meter.mean(), 2.5);
  EXPECT_EQ(meter.text(), "2.0000 (61.0000)");
}

StepReport step(double seconds, int64_t samples) {
  return {{{"loss", 1.5}}, 0.01, samples, seconds, 0.25};
}

TEST(Meters, TheLineCountsOnlyTheIterationsThatAreLeft) {
  EpochMeters meters("Epoch 1/2", 100);
  meters.update(step(1, 4));
  meters.update(step(3, 4));
  EXPECT_EQ(meters.line(512),
            "Epoch 1/2\t[  1/100]\teta: 0:03:16\tloss: 1.5000 (1.5000)\tlr: 0.01\ttime: "
            "2.0000\tdata: 0.2500\tmax mem: 512");
}

TEST(Meters, SamplesPerSecondLeaveOutTheWarmUpsSamplesAndItsTime) {
  EpochMeters meters("E", 5);
  for (int i = 0; i < 3; ++i) meters.update(step(10, 8));
  EXPECT_EQ(meters.closing_lines(8).at(2),
            "E FPS: 0.80 (10.0000 s / it), too few iterations to leave out the warm-up");
  meters.update(step(1, 8));
  meters.update(step(1, 2));
  EXPECT_THAT(meters.closing_lines(8), ElementsAre("E Total time: 0:00:32 (6.4000 s / it)",
                                                   "iters num: 5, batch_size: 8, world_size: 1",
                                                   "E FPS: 5.00 (1.0000 s / it)"));
}

TEST(Meters, LongTimesAreGivenInDays) {
  EXPECT_EQ(format_duration(86399.9), "23:59:59");
  EXPECT_EQ(format_duration(93784), "1 day, 2:03:04");
  EXPECT_EQ(format_duration(2 * 86400), "2 days, 0:00:00");
}

TEST(TensorBoard, EventsAreFramedAsTensorFlowFramesThem) {
  const Scratch scratch;
  EventFile(scratch.path()).add(7, "val", {{"AP", 0.25}});
  const fs::path file = *fs::directory_iterator(scratch.path());
  EXPECT_THAT(file.filename().string(), HasSubstr("tfevents"));
  const std::string bytes = read_bytes(file);
  // The length 24 and its masked checksum, with which TensorFlow's own event files begin.
  EXPECT_EQ(bytes.substr(0, 12),
            (std::string{24, 0, 0, 0, 0, 0, 0, 0, '\xA3', '\x7F', '\x4B', '\x22'}));
  EXPECT_EQ(bytes.substr(23, 13), "brain.Event:2");

  ASSERT_EQ(bytes.size(), 40 + 12 + bytes[40] + 4);
  protozero::pbf_reader event(bytes.data() + 52, bytes[40]);
  ASSERT_TRUE(event.next(2));
  EXPECT_EQ(event.get_int64(), 7);
  ASSERT_TRUE(event.next(5));
  protozero::pbf_reader summary = event.get_message();
  ASSERT_TRUE(summary.next(1));
  protozero::pbf_reader value = summary.get_message();
  ASSERT_TRUE(value.next(1));
  EXPECT_EQ(value.get_string(), "val/AP");
  ASSERT_TRUE(value.next(2));
  EXPECT_EQ(value.get_float(), 0.25);
}

}  // namespace
}  // namespace toolkit::test
