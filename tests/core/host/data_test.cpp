#include <future>
#include <set>

#include <ATen/Parallel.h>

#include "host/data/groups.hpp"
#include "host/infer/map_back.hpp"
#include "host/pack/open_dataset.hpp"
#include "host/record/collate.hpp"
#include "host/train/data_loader.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

TEST(Permutation, HoldsEachIndexOnceAndHasNoFavourite) {
  for (const int64_t count : {1, 2, 3, 4, 5, 16, 17, 1000}) {
    std::set<int64_t> seen;
    for (int64_t i = 0; i < count; ++i) seen.insert(RandomKey(count).permuted(i, count));
    EXPECT_EQ(std::ssize(seen), count);
    EXPECT_EQ(*seen.rbegin(), count - 1);
  }
  std::map<std::pair<int64_t, int64_t>, int> pairs;
  for (int64_t seed = 0; seed < 20000; ++seed)
    ++pairs[{RandomKey(seed).permuted(0, 5), RandomKey(seed).permuted(1, 5)}];
  ASSERT_EQ(pairs.size(), 20);
  for (const auto& [pair, count] : pairs) EXPECT_NEAR(count, 1000, 130);
}

TEST(Prefetching, KeepsTheOrderWhenLaterItemsFinishFirst) {
  std::promise<void> second_done;
  Prefetcher<int64_t> loader(
      [&](int64_t index) {
        if (index == 5) second_done.get_future().wait();
        if (index == 6) second_done.set_value();
        return index;
      },
      {.begin = 5, .end = 50, .workers = 4, .capacity = 8});
  for (int64_t index = 5; index < 50; ++index) EXPECT_EQ(loader.next(), index);
  EXPECT_THROW(loader.next(), Failure);
}

TEST(Prefetching, StaysWithinItsCapacity) {
  std::atomic<int64_t> asked = 0;
  Prefetcher<int64_t> loader([&](int64_t index) { return index - asked; },
                             {.end = 500, .workers = 4, .capacity = 3});
  for (int i = 0; i < 500; ++i) {
    ++asked;
    EXPECT_LT(loader.next(), 3);
  }
}

TEST(Prefetching, ThrowsAtTheFailedItemAndComputesOnOneThread) {
  set_compute_threads(2);
  Prefetcher<int> loader(
      [](int64_t index) {
        if (index == 1) throw InputError("bad sample");
        return at::get_num_threads();
      },
      {.end = 100, .workers = 2, .capacity = 4});
  EXPECT_EQ(loader.next(), 1);
  EXPECT_EQ(refusal([&] { loader.next(); }), "bad sample");
  EXPECT_EQ(loader.next(), 1);
  EXPECT_EQ(at::get_num_threads(), 2);
}

TEST(Collating, FollowsEachFieldsRule) {
  const auto sample = [](const std::string& name, const Numbers& values) {
    const at::Tensor row = tensor(values, {std::ssize(values)});
    return Record{{{"padded", row, TK_ROLE_PLAIN, TK_BATCH_PAD},
                   {"ragged", row, TK_ROLE_PLAIN, TK_BATCH_RAGGED},
                   {"left", row}},
                  {{"name", name}}};
  };
  std::vector<Record> samples{sample("a", {1}), sample("b", {}), sample("c", {2, 3})};
  const Batch batch = collate(samples);
  EXPECT_THAT(batch.names, ElementsAre("a", "b", "c"));
  EXPECT_THAT(numbers(batch.record, "padded"), Near({1, 0, 0, 0, 2, 3}));
  EXPECT_THAT(numbers(batch.record, "ragged"), Near({1, 2, 3}));
  EXPECT_THAT(numbers(batch.record, "ragged.counts"), Near({1, 0, 2}));
  EXPECT_EQ(batch.record.find("left"), nullptr);

  samples[0].fields[0].batching = TK_BATCH_STACK;
  EXPECT_THAT(refusal([&] { collate(samples); }),
              HasSubstr("cannot batch a with b: their 'padded'"));
}

TEST(MappingBack, MovesBoxesAndKeypointsByRole) {
  const Record sample{{{"to_source", tensor({-2, 0, 100, 0, 3, 1, 0, 0, 1}, {3, 3})}}, {}};
  const Record moved = map_back({{{"a", tensor({10, 10, 20, 30}, {1, 4}), TK_ROLE_BOXES},
                                  {"b", tensor({10, 10, 0.5}, {1, 1, 3}), TK_ROLE_KEYPOINTS},
                                  {"boxes", tensor({1, 2, 3, 4}, {1, 4}), TK_ROLE_PER_OBJECT}},
                                 {}},
                                sample, {});
  EXPECT_THAT(numbers(moved, "a"), Near({60, 31, 80, 91}));
  EXPECT_THAT(numbers(moved, "b"), Near({80, 31, 0.5}));
  EXPECT_THAT(numbers(moved, "boxes"), Near({1, 2, 3, 4}));
}

Strings frames() {
  Strings names;
  for (int i = 0; i < 60; ++i) names.push_back(fmt::format("clips/video{}_{}.jpg", i % 12, i));
  return names;
}

TEST(Groups, AHeldOutGroupIsWhollyOnOneSideAndFollowsTheSeed) {
  const Strings groups = assign_groups(frames(), {.pattern = "^(video[0-9]+)_"});
  const std::vector<bool> held = hold_out(groups, 0.25, 1);
  EXPECT_EQ(std::ranges::count(held, true), 15);
  for (size_t i = 12; i < held.size(); ++i) EXPECT_EQ(held[i], held[i - 12]);
  EXPECT_EQ(hold_out(groups, 0.25, 1), held);
  EXPECT_NE(hold_out(groups, 0.25, 2), held);
  EXPECT_EQ(std::ranges::count(hold_out({"a", "b"}, 0.9, 1), true), 1);
  EXPECT_THAT(refusal([] { hold_out({"a", "a"}, 0.5, 1); }), HasSubstr("data.val_split=none"));
}

TEST(Groups, FoldsHoldEachSampleOnce) {
  const Strings groups = assign_groups(frames(), {.pattern = "video[0-9]+"});
  std::vector<int> times(groups.size());
  for (const char* fold : {"1/4", "2/4", "3/4", "4/4"}) {
    const std::vector<bool> held = take_fold(groups, fold, 1);
    EXPECT_EQ(std::ranges::count(held, true), 15);
    for (size_t i = 0; i < held.size(); ++i) {
      times[i] += held[i] ? 1 : 0;
      EXPECT_EQ(held[i], held[i % 12]);
    }
  }
  EXPECT_THAT(times, ::testing::Each(1));
  for (const char* fold : {"0/4", "5/4", "1/1", "2", "a/b"}) {
    EXPECT_THAT(refusal([&] { take_fold(groups, fold, 1); }), HasSubstr("K from 1 to N"));
  }
  EXPECT_THAT(refusal([&] { take_fold(groups, "1/13", 1); }), HasSubstr("only 12"));
}

TEST(Groups, ComeFromACsvFileAsSpreadsheetsWriteIt) {
  const Scratch scratch;
  const auto groups = [&](const std::string& text) {
    return assign_groups({"x/a.jpg", "x/b, c.jpg", "x/d.jpg"},
                         {.csv = scratch.write("g.csv", text)});
  };
  EXPECT_THAT(groups("file,patient\na.jpg,1\n\"b, c\",2\nx/d.jpg, 1\n"),
              ElementsAre("1", "2", "1"));
  EXPECT_THAT(groups("\xEF\xBB\xBF"
                     "a;1\r\n\r\nb, c;2\r\nd;1"),
              ElementsAre("1", "2", "1"));
  EXPECT_THAT(refusal([&] { groups("a,1\n"); }),
              HasSubstr("no row gives a group for 'x/b, c.jpg'"));
  EXPECT_THAT(refusal([&] { groups("a,1\na,2\n"); }), HasSubstr("g.csv:2"));
  EXPECT_THAT(refusal([] { assign_groups({"a.jpg"}, {.pattern = "[0-9]"}); }),
              HasSubstr("does not match 'a.jpg'"));
  EXPECT_THAT(refusal([] { assign_groups({"a.jpg"}, {.pattern = "("}); }),
              HasSubstr("not a regular expression"));
}

class Feeding : public HostTest {
 protected:
  /// The names in each batch, over `steps` steps.
  std::vector<Strings> batches(const std::string& changes, int steps) {
    const Recipe settings = recipe("tiny", changes);
    const auto dataset = open_dataset(session, settings);
    const Subset subset = whole_split(*dataset, "train");
    const Network network(session, settings, dataset->description());
    DataLoader feed(session, settings, *dataset, subset, network);
    feed.start(0);
    std::vector<Strings> all;
    for (int step = 0; step < steps; ++step) {
      for (const Batch& batch : feed.next()) all.push_back(batch.names);
    }
    return all;
  }
  std::vector<size_t> sizes(const std::string& changes, int steps) {
    std::vector<size_t> all;
    for (const Strings& names : batches(changes, steps)) all.push_back(names.size());
    return all;
  }
};

TEST_F(Feeding, EachEpochHasEverySampleInANewOrder) {
  const std::vector<Strings> epochs = batches("train: {batch_size: 12}", 2);
  EXPECT_EQ(std::set(epochs[0].begin(), epochs[0].end()).size(), 12);
  EXPECT_THAT(epochs[1], ::testing::UnorderedElementsAreArray(epochs[0]));
  EXPECT_NE(epochs[1], epochs[0]);
}

TEST_F(Feeding, BatchSizesFollowTheRecipe) {
  EXPECT_THAT(sizes("train: {batch_size: 5}", 3), ElementsAre(5, 5, 5));
  EXPECT_THAT(sizes("train: {batch_size: 5, drop_last: false}", 4), ElementsAre(5, 5, 2, 5));
  EXPECT_THAT(sizes("train: {batch_size: 5, accumulate: 2, drop_last: false}", 2),
              ElementsAre(5, 5, 2));
  EXPECT_THAT(sizes("train: {batch_size: 100}", 2), ElementsAre(12, 12));
  EXPECT_THAT(sizes("transforms: {jitter: {copies: 3}}", 1), ElementsAre(12));
}

class Splits : public HostTest {
 protected:
  /// Of a VOC folder whose trainval is its train and its val.
  SplitPlan plan(const std::string& data) {
    for (const char* name : {"a1", "a2", "b1", "b2"}) {
      scratch.write_image(fmt::format("{}.jpg", name));
      scratch.write(fmt::format("{}.xml", name), "<annotation/>");
    }
    scratch.write("ImageSets/Main/train.txt", "a1\na2\nb1");
    scratch.write("ImageSets/Main/val.txt", "b2");
    scratch.write("ImageSets/Main/trainval.txt", "a1\na2\nb1\nb2");
    const Recipe settings(yaml(fmt::format("{{dataset: {{use: voc}}, data: {{path: {}, {}}}}}",
                                           scratch.path(), data)),
                          registry);
    return plan_splits(*open_dataset(session, settings), settings, *this);
  }
};

TEST_F(Splits, TheDatasetsOwnValidationSplitIsUsed) {
  EXPECT_THAT(plan("").val.names, ElementsAre("b2.jpg"));
  EXPECT_THAT(messages, IsEmpty());
  EXPECT_THAT(plan("val_split: none").val.names, IsEmpty());
  EXPECT_THAT(refusal([&] { plan("val_split: dev"); }),
              HasSubstr("no split 'dev'; it has: train, trainval, val"));
}

TEST_F(Splits, ValidationNeverUsesTrainingSamplesInSilence) {
  const SplitPlan held = plan("train_split: trainval");
  EXPECT_TRUE(held.held_out);
  EXPECT_EQ(held.train.size(), 3);
  EXPECT_THAT(held.train.names, Not(Contains(held.val.names.at(0))));
  plan("train_split: trainval, val_split: val");
  EXPECT_THAT(messages,
              Contains(HasSubstr("warning: the splits 'trainval' and 'val' share b2.jpg")));
  plan("group_pattern: '^.'");
  EXPECT_THAT(messages, Contains(HasSubstr("warning: the splits 'train' and 'val' share b,")));
}

}  // namespace
}  // namespace toolkit::test
