#include "host/network/load.hpp"
#include "host/weights/checkpoint.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

class Weights : public HostTest {
 protected:
  /// A file laid out by hand, as the format's specification has it.
  std::string by_hand(const std::string& header, const std::string& data) const {
    std::string length(8, '\0');
    length[0] = static_cast<char>(header.size());
    return scratch.write("hand.safetensors", length + header + data);
  }

  LoadReport load(const Tensors& tensors, Coverage coverage) {
    model.state().initialize(0);
    return load_weights(model.state(), tensors, coverage, "w.safetensors", *this);
  }

  std::string file = scratch / "file.safetensors";
  Model model{session, {{"use", "tiny"}}, Json::object()};
};

TEST_F(Weights, AFileWrittenToTheSpecificationIsRead) {
  const Safetensors contents = read_safetensors(
      by_hand(R"({"h":{"dtype":"F16","shape":[2],"data_offsets":[2,6]},"__metadata__":{"k":"v"},)"
              R"("i":{"dtype":"I16","shape":[],"data_offsets":[0,2]}})",
              {'\x01', '\x02', 0, '\x3C', 0, '\xC0'}));
  EXPECT_THAT(numbers(contents.tensors.at("h")), Near({1, -2}));
  EXPECT_THAT(numbers(contents.tensors.at("i")), Near({513}));
  EXPECT_EQ(contents.metadata.at("k"), "v");
}

TEST_F(Weights, AFileIsWrittenRowMajorAlignedAndWithoutLeftovers) {
  write_safetensors(file, {{{"a", tensor({1, 2, 3, 4}, {2, 2}, at::kByte).t()},
                            {"b", tensor({5}, {}, at::kShort)}},
                           {}});
  const std::string header = R"({"b":{"dtype":"I16","shape":[],"data_offsets":[0,2]},)"
                             R"("a":{"dtype":"U8","shape":[2,2],"data_offsets":[2,6]}})";
  EXPECT_EQ(std::distance(fs::directory_iterator(scratch.path()), {}), 1);
  EXPECT_EQ(read_bytes(file),
            read_bytes(by_hand(fmt::format("{:<112}", header), {5, 0, 1, 3, 2, 4})));
}

TEST_F(Weights, EveryTypeSurvivesTheRoundTrip) {
  Tensors tensors{{"empty", tensor({}, {0, 3})}};
  for (const auto type : {at::kBool, at::kByte, at::kChar, at::kShort, at::kInt, at::kLong,
                          at::kHalf, at::kBFloat16, at::kFloat, at::kDouble}) {
    tensors[c10::toString(type)] = tensor({1, 0, 3}, {3}, type);
  }
  write_safetensors(file, {tensors, {}});
  const Tensors back = read_safetensors(file).tensors;
  for (const auto& [name, value] : tensors) {
    EXPECT_EQ(back.at(name).scalar_type(), value.scalar_type());
    EXPECT_TRUE(back.at(name).equal(value)) << name;
  }
}

TEST_F(Weights, DamagedFilesAreRefused) {
  const auto why_not = [&](const std::string& fields, const std::string& data) {
    return refusal([&] { read_safetensors(by_hand(R"({"a":{"dtype":)" + fields + "}}", data)); });
  };
  EXPECT_THAT(why_not(R"("U8","shape":[4],"data_offsets":[0,4])", "abc"), HasSubstr("cut short"));
  EXPECT_THAT(why_not(R"("U8","shape":[3],"data_offsets":[0,4])", "abcd"), HasSubstr("disagree"));
  EXPECT_THAT(why_not(R"("U8","shape":[-1],"data_offsets":[0,1])", "a"), HasSubstr("disagree"));
  EXPECT_THAT(why_not(R"("F32","shape":[4611686018427387904],"data_offsets":[0,0])", ""),
              HasSubstr("disagree"));
  EXPECT_THAT(why_not(R"("U8","shape":[1],"data_offsets":[1,2])", "ab"), HasSubstr("gap"));
  EXPECT_THAT(why_not(R"("F7","shape":[1],"data_offsets":[0,1])", "a"), HasSubstr("type F7"));
  EXPECT_THAT(why_not("[", ""), HasSubstr("header is damaged"));
}

TEST_F(Weights, ACheckpointsChecksumCoversTensorsAndRecipe) {
  save_checkpoint(file, {{{"seed", 41}},
                         {{"classes", {"a"}}},
                         {{"step", 3}},
                         {{"w", tensor({1}, {1})}},
                         {{"optimizer/w", tensor({2}, {1})}}});
  const Checkpoint back = load_checkpoint(file);
  EXPECT_EQ(back.recipe["seed"], 41);
  EXPECT_EQ(back.model.size(), 1);
  EXPECT_THAT(numbers(back.training.at("optimizer/w")), Near({2}));

  const std::string bytes = read_bytes(file);
  const auto with_change = [&](size_t at, char value) {
    std::string changed = bytes;
    changed.at(at) = value;
    return refusal([&] { load_checkpoint(scratch.write("changed", changed)); });
  };
  EXPECT_THAT(with_change(bytes.size() - 1, 0), HasSubstr("checksum"));
  EXPECT_THAT(with_change(bytes.find(":41") + 1, '5'), HasSubstr("checksum"));
  EXPECT_THAT(with_change(bytes.find(R"(format":"1")") + 9, '2'), HasSubstr("upgrade the toolkit"));
}

TEST_F(Weights, ALoadCountsWhatWasTakenSkippedAndMissing) {
  const LoadReport report = load({{"last.bias", tensor({7}, {1}, at::kHalf)},
                                  {"last.weight", tensor({1, 2}, {1, 2})},
                                  {"fc.bias", tensor({1}, {1})}},
                                 Coverage::kPartial);
  EXPECT_THAT(report.taken, ElementsAre("last.bias"));
  EXPECT_THAT(numbers(model.state().tensors().at("last.bias")), Near({7}));
  EXPECT_THAT(messages,
              ElementsAre(HasSubstr("1 tensors taken, 2 skipped, 7 missing"),
                          HasSubstr("last.weight is [1, 2] in the file and [1, 8] in the model")));
}

TEST_F(Weights, ABackboneIsLoadedUnderItsOwnNames) {
  const Tensors backbone{{"first.bias", tensor(Numbers(8, 3), {8})}};
  EXPECT_EQ(load(backbone, Coverage::kBackbone).missing.size(), 5);
  EXPECT_THAT(numbers(model.state().tensors().at("body.first.bias")), Near(Numbers(8, 3)));
  EXPECT_THAT(refusal([&] { load(backbone, Coverage::kPartial); }),
              HasSubstr("none of its tensors fits the model"));
  EXPECT_THAT(refusal([&] { load({{"last.bias", tensor({7}, {1})}}, Coverage::kWhole); }),
              HasSubstr("does not fit"));
}

}  // namespace
}  // namespace toolkit::test
