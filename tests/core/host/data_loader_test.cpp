#include "host/train/data_loader.hpp"

#include "host/pack/open_dataset.hpp"
#include "host/recipe/phases.hpp"
#include "host/recipe/timeline.hpp"
#include "support/volume_test.hpp"

namespace toolkit::test {
namespace {

using VolumeFeed = VolumeTest;

TEST_F(VolumeFeed, CropsOfOneStepComeFromOneVolumeAndNeverRepeat) {
  const Recipe settings = recipe("unet_pipe",
                                 "{dataset: {train: 2}, train: {batch_size: 3, one_source: true}, "
                                 "transforms: {patches: {size: 16, warp: 1}}}");
  const auto dataset = open_dataset(session, settings);
  const Subset subset = whole_split(*dataset, "train");
  const Network network(session, settings, dataset->description());
  DataLoader feed(session, settings, *dataset, subset, network);
  EXPECT_EQ(feed.steps_per_epoch(), 2);
  feed.start(0);
  std::set<Numbers> crops;
  for (int step = 0; step < 4; ++step) {
    const Batch batch = feed.next().at(0);
    EXPECT_EQ(batch.names, Strings(3, batch.names.at(0)));
    for (const at::Tensor& crop : field(batch.record, "image").unbind())
      crops.insert(numbers(crop));
  }
  EXPECT_EQ(crops.size(), 12);
}

TEST_F(VolumeFeed, TheCacheSparesReadingUpToItsCap) {
  // Each is 0.6 MiB once prepared, so 1 MiB keeps one of the two.
  const TestVolume volume{.size = {64, 64, 32},
                          .value = [](int x, int /*y*/, int /*z*/) { return x % 2; }};
  for (const auto& [cache, unread] : {std::pair{0, 2}, {1, 1}, {2, 0}}) {
    for (const char* file : {"images/a", "images/b", "labels/a", "labels/b"})
      scratch.write(file + std::string(".nrrd"), volume.nrrd());
    const Recipe settings = with_dataset(
        session,
        recipe("unet_pipe", fmt::format("{{data: {{path: '{}', cache: {}}}, train: {{epochs: 1}}}}",
                                        scratch.path(), cache)));
    const auto dataset = open_dataset(session, settings);
    const Subset subset = whole_split(*dataset, "train");
    const Network network(session, settings, dataset->description());
    DataLoader feed(session, settings, *dataset, subset, network);
    feed.start(0);
    const Numbers first = numbers(feed.next().at(0).record, "image");
    feed.next();
    fs::remove_all(scratch / "images");
    int failures = 0;
    for (const int step : {0, 1}) {
      feed.start(step);
      try {
        EXPECT_EQ(numbers(feed.next().at(0).record, "image") == first, step == 0);
      } catch (const InputError&) {
        ++failures;
      }
    }
    EXPECT_EQ(failures, unread);
  }
}

TEST_F(VolumeFeed, PhasesBuildOnEachOtherAndMayChangeOnlyTheTraining) {
  const auto phases = [&](const std::string& text) {
    return phase_recipes(recipe("unet_pipe", "phases: " + text), registry);
  };
  const auto three =
      phases("{late: {after: 5, optimizer: {lr: 0.1}}, early: {after: 2, train: {batch_size: 7}}}");
  ASSERT_EQ(three.size(), 3);
  EXPECT_EQ(three[1].name, "early");
  EXPECT_EQ(three[2].recipe.at("train.batch_size"), 7);
  EXPECT_EQ(three[2].recipe.at("optimizer.lr"), 0.1);
  for (const auto& [text, words] :
       {std::pair{"{a: {after: 1, model: {n_feat: 4}}}",
                  "phases.a: a phase cannot change model.n_feat"},
        {"{a: {after: 1, transforms: {resample: {spacing: 2}}}}",
         "cannot change transforms.resample"},
        {"{a: {after: 1, train: {batchsize: 4}}}", "did you mean 'train.batch_size'"},
        {"{a: {optimizer: {lr: 1}}}", "phases.a.after must be"},
        {"{a: {after: 1}, b: {after: 1}}", "begin together"}}) {
    EXPECT_THAT(refusal([&, text = text] { phases(text); }), HasSubstr(words));
  }
}

class EpochFeed : public HostTest {
 protected:
  /// Each step's batch, from the step `first` to the end of the run.
  std::vector<Batch> batches(const Recipe& given, int64_t first = 0) {
    const Recipe settings = with_dataset(session, given);
    const auto dataset = open_dataset(session, settings);
    const Subset subset = whole_split(*dataset, "train");
    const Network network(session, settings, dataset->description());
    DataLoader feed(session, settings, *dataset, subset, network);
    feed.start(first);
    std::vector<Batch> all;
    while (first++ < feed.steps_per_epoch() * settings.get<int64_t>("train.epochs"))
      all.push_back(feed.next().at(0));
    return all;
  }

  /// The names that a run of `tiny`, with its 12 samples, is fed.
  Strings names(const std::string& train) {
    Strings all;
    for (const Batch& batch : batches(recipe("tiny", "train: " + train)))
      all.insert(all.end(), batch.names.begin(), batch.names.end());
    return all;
  }
  static std::set<std::string> among(const Strings& all, int begin, int end) {
    return {all.begin() + begin, all.begin() + end};
  }

  /// Mosaics that four images fill, each of which has one shade of its own.
  Recipe mosaics(const std::string& more) const {
    return recipe("dfine", fmt::format(R"(
      {{data: {{path: '{}', skip_bad: true}}, input_size: 64, train: {{epochs: 2, batch_size: 1}},
       transforms: {{mosaic: {{chance: 1, zoom: [1, 1]}}, color: off,
                     normalize: {{mean: [0], std: [1], scale: 1}}}}, {}}})",
                                       scratch / "train.txt", more));
  }
  void write_shades() const {
    std::string list;
    for (int i = 1; i <= 4; ++i) {
      scratch.write(fmt::format("{}.ppm", i),
                    "P6\n32 32\n255\n" + std::string(3 * 32 * 32, static_cast<char>(10 * i)));
      list += fmt::format("{}.ppm 4,4,28,28,1\n", i);
    }
    scratch.write("train.txt", list);
  }
  static std::set<double> shades_of(const Batch& batch) {
    const Numbers pixels = numbers(field(batch.record, "image")[0][0]);
    return {pixels.begin(), pixels.end()};
  }
};

TEST_F(EpochFeed, ALongEpochIsWholePassesEachInItsOwnOrder) {
  const Strings fed = names("{epochs: 1, epoch_samples: 32}");
  ASSERT_EQ(fed.size(), 32);
  EXPECT_EQ(among(fed, 0, 12).size(), 12);
  EXPECT_EQ(among(fed, 12, 24).size(), 12);
  EXPECT_EQ(among(fed, 24, 32).size(), 8);
  EXPECT_FALSE(std::equal(fed.begin(), fed.begin() + 12, fed.begin() + 12));
}

TEST_F(EpochFeed, ShortEpochsRepeatNoSampleWithinOneAndComeToAllInTime) {
  const Strings fed = names("{epochs: 10, epoch_samples: 8}");
  ASSERT_EQ(fed.size(), 80);
  for (int first = 0; first < 80; first += 8) EXPECT_EQ(among(fed, first, first + 8).size(), 8);
  EXPECT_EQ(among(fed, 0, 80).size(), 12);
}

TEST_F(EpochFeed, AMosaicDrawsFromTheSplitWhateverTheWorkersAndTheFirstStep) {
  write_shades();
  const std::vector<Batch> all = batches(mosaics("workers: 0"));
  ASSERT_EQ(all.size(), 8);
  EXPECT_GE(std::ranges::count_if(all, [](const Batch& it) { return shades_of(it).size() > 1; }),
            6);
  const std::vector<Batch> later = batches(mosaics("workers: 3"), 3);
  ASSERT_EQ(later.size(), 5);
  for (size_t i = 0; i < later.size(); ++i)
    EXPECT_TRUE(field(later[i].record, "image").equal(field(all[i + 3].record, "image"))) << i;
}

TEST_F(EpochFeed, AMosaicPassesOverADamagedImage) {
  write_shades();
  scratch.write("2.ppm", "P6\n32 32\n255\nshort");
  std::set<double> shades;
  for (const Batch& batch : batches(mosaics("workers: 0"))) shades.merge(shades_of(batch));
  EXPECT_THAT(shades, ElementsAre(10, 30, 40));
}

TEST(Timeline, EachPhaseHasEpochsOfItsOwnLength) {
  Timeline timeline(5);
  timeline.add_phase(0, 10);
  timeline.add_phase(2, 3);
  EXPECT_EQ(timeline.total_steps(), 29);
  for (const auto& [step, phase, epoch, iteration] :
       {std::array{19, 0, 1, 9}, {20, 1, 2, 0}, {24, 1, 3, 1}, {29, 1, 5, 0}}) {
    const Timeline::Place place = timeline.locate(step);
    EXPECT_EQ(std::tuple(place.phase, place.epoch, place.iteration),
              std::tuple(static_cast<size_t>(phase), epoch, iteration));
  }
}

}  // namespace
}  // namespace toolkit::test
