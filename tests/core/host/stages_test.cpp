#include "host/plugin/stages.hpp"

#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

TEST(Stages, EachSeesOnlyWhatItReadsAndAFieldIsFreedAfterItsLastReader) {
  const std::vector<Stage> stages =
      parse_stages(yaml("[{reads: [in], writes: [x, skip]}, {reads: [x], writes: [x]}, "
                        "{reads: [x, skip], writes: [x]}, {reads: [x], writes: [out]}]"),
                   {}, "");
  at::Tensor skip;
  std::vector<size_t> holders;
  const Record outputs = run_stages(
      stages, 0, stages.size(), {{{"in", tensor({1}, {})}}, {}},
      [&](size_t index, const Record& inputs) {
        EXPECT_EQ(inputs.fields.size(), stages[index].reads.size());
        Record written;
        for (const std::string& name : stages[index].writes)
          written.set({name, inputs.fields.front().tensor.add(inputs.fields.back().tensor)});
        if (index == 0) skip = field(written, "skip");
        holders.push_back(skip.use_count());
        return written;
      });
  EXPECT_THAT(numbers(outputs, "out"), Near({12}));
  EXPECT_THAT(holders, ElementsAre(2, ::testing::Gt(1), ::testing::Gt(1), 1));
}

using StagedModel = HostTest;

TEST_F(StagedModel, EveryTensorMustBelongToExactlyOneStage) {
  const Model model(session, {{"use", "tiny"}}, Json::object());
  const std::string first = model.state().slots().front().name;
  EXPECT_THAT(failure([&] { parse_stages(yaml("[{scopes: []}]"), model.state(), "m"); }),
              HasSubstr("must belong to one stage, not to 0"));
  const Json owner{{"scopes", {first}}};
  EXPECT_THAT(failure([&] { parse_stages(Json::array({owner, owner}), model.state(), "m"); }),
              HasSubstr("not to 2"));
}

}  // namespace
}  // namespace toolkit::test
