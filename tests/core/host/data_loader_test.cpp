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
