// The threads that decode and write while a network predicts.
#include <future>

#include "host/infer/lanes.hpp"
#include "host/infer/video_frames.hpp"
#include "host/infer/write_behind.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

TEST(Lanes, ShareTheThreadsAndAreNoMoreThanAllowed) {
  for (const auto [threads, most, count, each] : {std::array<int64_t, 4>{2, 8, 2, 1},
                                                  {1, 8, 1, 1},
                                                  {8, 1, 1, 8},
                                                  {8, 0, 1, 8},
                                                  {16, 4, 4, 4},
                                                  {6, 4, 3, 2},
                                                  {7, 4, 3, 2},
                                                  {16, 3, 2, 8}}) {
    const Lanes lanes = Lanes::sharing(threads, most);
    EXPECT_EQ(std::pair(lanes.count, lanes.threads), std::pair(count, each)) << threads;
  }
}

TEST(WriteBehind, TheCallerGoesOnAndWhatWaitsIsWrittenInOrder) {
  std::vector<int> written;
  std::promise<void> added;
  {
    WriteBehind writes;
    writes.add(1, [&] { added.get_future().wait(); });
    for (int i = 0; i < 3; ++i) writes.add(1, [&, i] { written.push_back(i); });
    EXPECT_THAT(written, IsEmpty());
    added.set_value();
  }
  EXPECT_THAT(written, ElementsAre(0, 1, 2));
}

TEST(WriteBehind, ALargeWriteIsNotKeptWaiting) {
  std::vector<int> written;
  WriteBehind writes;
  writes.add(1, [&] { written.push_back(0); });
  writes.add(int64_t{1} << 30, [&] { written.push_back(1); });
  EXPECT_THAT(written, ElementsAre(0, 1));
}

TEST(WriteBehind, NothingIsWrittenAfterAFailureAndTheCallerGetsIt) {
  std::promise<void> added;
  WriteBehind writes;
  writes.add(1, [&] {
    added.get_future().wait();
    throw InputError("no room");
  });
  const auto never = [] { ADD_FAILURE(); };
  writes.add(1, never);
  added.set_value();
  EXPECT_THROW(writes.finish(), InputError);
  EXPECT_THROW(writes.add(1, never), InputError);
  EXPECT_THROW(writes.add(int64_t{1} << 30, never), InputError);
}

TEST(VideoFrames, AnEndlessVideoIsReadOnlyALittleAhead) {
  int64_t decoded = 0;
  {
    VideoFrames frames([&](const VideoFrames::Take& take) {
      while (true) take({{}, {{"name", std::to_string(decoded++)}}});
    });
    EXPECT_EQ(frames.at(5).value_or(Record()).text("name"), "5");
    EXPECT_TRUE(frames.advance_to(3));
    EXPECT_EQ(frames.at(3).value_or(Record()).text("name"), "3");
    EXPECT_THROW(frames.at(2), std::out_of_range);
  }
  EXPECT_LE(decoded, 7);
}

TEST(VideoFrames, TheFramesBeforeAFailureAreKept) {
  VideoFrames frames([](const VideoFrames::Take& take) {
    take({});
    throw InputError("it is damaged");
  });
  EXPECT_FALSE(frames.at(4));
  EXPECT_TRUE(frames.advance_to(0));
  EXPECT_FALSE(frames.advance_to(1));
  EXPECT_THROW(frames.finish(), InputError);
}

}  // namespace
}  // namespace toolkit::test
