#include <numeric>
#include <random>

#include "host/distributed/launch.hpp"
#include "host/pipeline/plan.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

double largest_block(const std::vector<double>& costs, const std::vector<int64_t>& lengths) {
  double largest = 0;
  auto begin = costs.begin();
  for (const int64_t length : lengths) {
    largest = std::max(largest, std::accumulate(begin, begin + length, 0.0));
    begin += length;
  }
  return largest;
}

TEST(Balance, NoOtherCutHasASmallerLargestBlock) {
  std::mt19937 random(7);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<double> costs(1 + random() % 9);
    for (double& cost : costs) cost = static_cast<double>(random() % 4 == 0 ? 0 : random() % 100);
    std::map<size_t, double> least;
    for (unsigned cuts = 0; cuts < 1U << (costs.size() - 1); ++cuts) {
      std::vector<int64_t> lengths{1};
      for (size_t i = 0; i + 1 < costs.size(); ++i) {
        if ((cuts >> i & 1) != 0) lengths.push_back(0);
        ++lengths.back();
      }
      double& best = least.try_emplace(lengths.size(), 1e9).first->second;
      best = std::min(best, largest_block(costs, lengths));
    }
    for (const auto& [blocks, best] : least) {
      const std::vector<int64_t> lengths = balance(costs, static_cast<int64_t>(blocks));
      ASSERT_EQ(lengths.size(), blocks);
      ASSERT_EQ(std::reduce(lengths.begin(), lengths.end()), costs.size());
      EXPECT_GT(std::ranges::min(lengths), 0);
      EXPECT_EQ(largest_block(costs, lengths), best);
    }
  }
}

TEST(PipelineOrders, DrainLastToFirstOrAsEarlyAsPossible) {
  const auto spelled = [](PipelineOrder order, int64_t after) {
    std::string text;
    for (const Pass& pass : passes_of(order, 3, after))
      text += fmt::format("{}{} ", pass.forward ? 'F' : 'B', pass.micro_batch);
    return text;
  };
  EXPECT_EQ(spelled(PipelineOrder::kFillDrain, 0), "F0 F1 F2 B2 B1 B0 ");
  EXPECT_EQ(spelled(PipelineOrder::kOneForwardOneBackward, 0), "F0 B0 F1 B1 F2 B2 ");
  EXPECT_EQ(spelled(PipelineOrder::kOneForwardOneBackward, 1), "F0 F1 B0 F2 B1 B2 ");
}

class Launches : public HostTest {
 protected:
  /// On a machine with eight devices.
  Launch found(std::map<std::string, std::string> variables, const std::string& keys = "{}") {
    return Launch::from(recipe("tiny", keys), 8, [&](const char* name) { return variables[name]; });
  }
  static std::string place(const Launch& launch) {
    return fmt::format("{}/{} {}/{} {}{}{}", launch.rank, launch.size, launch.local_rank,
                       launch.local_size, launch.url(), launch.spawns ? " spawns" : "",
                       launch.serves ? " serves" : "");
  }
};

TEST_F(Launches, EachLaunchersVariablesAreReadAndTheFirstWins) {
  const std::map<std::string, std::string> all{{"RANK", "5"},
                                               {"WORLD_SIZE", "8"},
                                               {"LOCAL_RANK", "1"},
                                               {"LOCAL_WORLD_SIZE", "4"},
                                               {"SLURM_PROCID", "6"},
                                               {"SLURM_NTASKS", "11"},
                                               {"SLURM_LOCALID", "2"},
                                               {"SLURM_STEP_TASKS_PER_NODE", "4(x2),3"},
                                               {"OMPI_COMM_WORLD_RANK", "0"},
                                               {"OMPI_COMM_WORLD_SIZE", "2"},
                                               {"OMPI_COMM_WORLD_LOCAL_RANK", "0"},
                                               {"MASTER_ADDR", "first"},
                                               {"MASTER_PORT", "1234"}};
  EXPECT_EQ(place(found(all)), "5/8 1/4 tcp://first:1234");
  EXPECT_EQ(place(found(all, "{launch: {launcher: slurm, url: 'tcp://[::1]:9'}}")),
            "6/11 2/4 tcp://[::1]:9");
  EXPECT_EQ(place(found(all, "{launch: {launcher: mpi, address: other}}")),
            "0/2 0/1 tcp://other:1234 serves");
  EXPECT_EQ(found(all, "{launch: {launcher: none}}").size, 1);
}

TEST_F(Launches, TorchrunsAgentServesAndAScriptsDeviceIsNotCountedTwice) {
  EXPECT_EQ(place(found({{"RANK", "0"},
                         {"WORLD_SIZE", "2"},
                         {"LOCAL_RANK", "0"},
                         {"MASTER_ADDR", "a"},
                         {"MASTER_PORT", "7"},
                         {"TORCHELASTIC_USE_AGENT_STORE", "True"}})),
            "0/2 0/1 tcp://a:7");
  const std::map<std::string, std::string> script{
      {"RANK_ID", "3"}, {"RANK_SIZE", "4"}, {"DEVICE_ID", "3"}};
  EXPECT_EQ(found(script).device, 3);
  EXPECT_EQ(found(script, "{device_index: 3}").device, 0);
}

TEST_F(Launches, AMachineSpawnsItsShareOfTheRanks) {
  EXPECT_EQ(place(found({}, "{launch: {world_size: 3, rank: 2, per_device: true, address: a}}")),
            "16/24 0/8 tcp://a:29500 spawns");
  EXPECT_EQ(found({}, "{launch: {per_device: true}, devices: [4, 6]}").size, 2);
  EXPECT_EQ(found({{"RANK_SIZE", "3"}}, "{launch: {per_device: true}}").size, 3);
  const std::string keys =
      "{parallel: {nproc: 3, pipeline: 2}, launch: {node_batch_size: 16, node_workers: 4}}";
  EXPECT_EQ(place(found({}, keys)), "0/6 0/6 tcp://127.0.0.1:0 spawns serves");
  const Recipe share = share_of_rank(recipe("tiny", keys), found({}, keys), registry);
  EXPECT_EQ(share.at("train.batch_size"), 5);
  EXPECT_EQ(share.at("workers"), 2);
}

TEST_F(Launches, WhatIsMissingIsNamed) {
  EXPECT_THAT(refusal([&] { found({{"SLURM_PROCID", "0"}, {"SLURM_STEP_ID", "0"}}); }),
              HasSubstr("SLURM_NTASKS is not set"));
  EXPECT_THAT(refusal([&] { found({{"RANK", "1"}, {"WORLD_SIZE", "2"}, {"LOCAL_RANK", "0"}}); }),
              HasSubstr("MASTER_ADDR is not set"));
  EXPECT_THAT(refusal([&] { found({{"RANK", "2"}, {"WORLD_SIZE", "2"}}); }),
              HasSubstr("must be below WORLD_SIZE"));
  EXPECT_THAT(refusal([&] { found({}, "{launch: {world_size: 2}}"); }),
              HasSubstr("--rank must be from 0 to 1"));
  EXPECT_THAT(
      refusal([&] { found({}, "{launch: {world_size: 3, rank: 0}, parallel: {pipeline: 2}}"); }),
      HasSubstr("pipelines of 2"));
  EXPECT_THAT(refusal([&] { found({}, "{launch: {backend: hccl}}"); }), HasSubstr("nccl"));
}

}  // namespace
}  // namespace toolkit::test
