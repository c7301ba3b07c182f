// Runs that a release stored in mid-epoch. tests/frozen/runs_1/README.md says how they were made.
#include <cstring>
#include <map>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "host/kernels/arithmetic.hpp"
#include "host/manifest/registry.hpp"
#include "host/plugin/session.hpp"
#include "host/record/record.hpp"
#include "support/command_test.hpp"
#include "support/formula.hpp"

namespace toolkit::test {
namespace {

template <class Number>
std::string formula_bytes(const std::string& name, size_t size, FormulaScale scale) {
  std::string bytes(size, '\0');
  char* const end = bytes.data() + size;
  FormulaNoise noise(name);
  for (char* next = bytes.data(); next != end; next += sizeof(Number)) {
    const auto value = static_cast<Number>(noise.next() * scale.factor + scale.offset);
    std::memcpy(next, &value, sizeof(value));
  }
  return bytes;
}

FormulaScale scale_in_checkpoint(const std::string& name, const Json& shape, double step) {
  if (!name.starts_with("optimizer/")) return formula_scale(name, shape);
  if (name.starts_with("optimizer/step/")) return {0, step};
  const bool is_square = name.substr(0, name.rfind('/')).find("sq") != std::string::npos;
  return is_square ? FormulaScale{5e-5, 1e-4} : FormulaScale{1e-3, 0};
}

/// The checkpoint with that header, tensors by the formula, and the checksum of
/// docs/checkpoints.md.
std::string filled_checkpoint(std::string header_text) {
  nlohmann::json header = nlohmann::json::parse(header_text);  // Its keys are sorted.
  const nlohmann::json metadata = header["__metadata__"];
  header.erase("__metadata__");
  uint64_t hash = 0;
  const auto add = [&](const std::string& bytes) {
    hash = XXH3_64bits_withSeed(bytes.data(), bytes.size(), hash);
  };
  for (const char* key : {"format", "recipe", "description", "progress"})
    add(metadata[std::string("toolkit.") + key]);
  const double step = Json::parse(metadata["toolkit.progress"].get<std::string>())["step"];

  std::map<size_t, std::string> by_offset;
  for (const auto& [name, tensor] : header.items()) {
    const size_t begin = tensor["data_offsets"][0];
    const size_t size = tensor["data_offsets"][1].get<size_t>() - begin;
    const std::vector<int64_t> shape = tensor["shape"];
    const auto fill = tensor["dtype"] == "F32" ? formula_bytes<float> : formula_bytes<int64_t>;
    add(name);
    add(tensor["dtype"]);
    add(fmt::format("{}", fmt::join(shape, ",")));
    add(by_offset[begin] = fill(name, size, scale_in_checkpoint(name, shape, step)));
  }
  const std::string checksum = fmt::format("xxh3:{:016x}", hash);
  header_text.replace(header_text.find(metadata["toolkit.checksum"].get<std::string>()),
                      checksum.size(), checksum);
  const uint64_t length = header_text.size();
  std::string file =
      std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + header_text;
  for (const auto& [offset, bytes] : by_offset) file += bytes;
  return file;
}

/// Whether two JSON trees are alike, their numbers within `tolerance`.
bool are_alike(const Json& a, const Json& b, double tolerance) {
  if (a.is_number() && b.is_number())
    return std::abs(a.get<double>() - b.get<double>()) <= tolerance;
  if (!a.is_structured() || a.type() != b.type() || (a.is_array() && a.size() != b.size()))
    return a == b;
  return std::ranges::all_of(a.items(), [&](const auto& item) {
    const Json& other = b.is_array() ? b[std::stoul(item.key())] : member(b, item.key());
    return are_alike(item.value(), other, item.key() == "score" ? 1e-3 : tolerance);
  });
}

class FrozenRuns : public CommandTest {
 protected:
  void unpack(const std::string& family) {
    fs::copy(TOOLKIT_SOURCE_FOLDER "/tests/frozen/runs_1/" + family, scratch.path(),
             fs::copy_options::recursive);
    for (const std::string name : {"run/last", "run/best"})
      scratch.write(name + ".safetensors", filled_checkpoint(read(name + ".header")));
  }

  void predict(const Strings& arguments) const {
    succeed("predict", Strings{"--checkpoint", "run", "--out", "found"} + arguments);
  }

  /// Rounding may swap two objects whose scores are all but equal, and so change the last few.
  void expect_same_objects(const std::string& file, double least_share) const {
    const Json stored = Json::parse(read("predicted/" + file));
    const Json found = Json::parse(read("found/" + file));
    ASSERT_EQ(found.size(), stored.size());
    ASSERT_GT(stored.size(), 3);
    const auto is_found = [&](const Json& object) {
      return std::ranges::any_of(found,
                                 [&](const Json& it) { return are_alike(object, it, 0.05); });
    };
    EXPECT_GE(std::ranges::count_if(stored, is_found),
              least_share * static_cast<double>(stored.size()));
  }

  /// To within a level.
  void expect_same_image(const std::string& file) const {
    const Registry registry({TOOLKIT_PLUGIN_FOLDER});
    Silence silence;
    const std::atomic<bool> stop = false;
    Session session(registry, silence, stop);
    const auto levels = [&](const std::string& path) {
      return session.read({sizeof(tk_source), path.c_str(), nullptr, 0})
          .image()
          ->tensor.to(at::kLong);
    };
    const at::Tensor difference =
        levels(scratch / "found/" + file).sub(levels(scratch / "predicted/" + file));
    EXPECT_LE(difference.abs().max().item<int64_t>(), 1) << file;
  }

  /// With the same samples on each side, to the losses that the release went on to.
  void expect_to_resume() const {
    const std::string split = read("run/split.json");
    const size_t logged = events("run", "step").size();
    EXPECT_EQ(succeed("train", {"--resume", "run", "--data", "data", "--json"}).json()["finished"],
              true);
    EXPECT_EQ(read("run/split.json"), split);
    const Json stored = Json::parse(read("resumed.json"));
    const std::vector<Json> steps = events("run", "step");
    ASSERT_EQ(steps.size() - logged, stored["losses"].size());
    for (size_t i = logged; i < steps.size(); ++i) {
      const double loss = stored["losses"][i - logged];
      EXPECT_NEAR(steps[i]["loss"], loss, 2e-3 * loss) << "step " << steps[i]["step"];
    }
    const double validation = stored["validation_loss"];
    EXPECT_NEAR(events("run", "eval").back()["metrics"]["loss"], validation, 2e-3 * validation);
    // What it then stored reads the data in the same way.
    EXPECT_NEAR(succeed("eval", {"--checkpoint", "run/last.safetensors", "--json"})
                    .json()["metrics"]["loss"],
                validation, 2e-3 * validation);
  }
};

TEST_F(FrozenRuns, ADetectorPredictsTheSameAndResumes) {
  unpack("ssd");
  predict({"data/JPEGImages/0.png", "data/JPEGImages/1.png"});
  expect_same_objects("predictions.json", 0.97);
  expect_to_resume();
}

TEST_F(FrozenRuns, PraNetPredictsTheSameAndResumes) {
  unpack("pranet");
  predict({"data/images/0.png", "data/images/1.png", "--set", "writer.probabilities=stretched"});
  for (const char* file : {"0.png", "1.png", "probabilities/0.png", "probabilities/1.png"})
    expect_same_image(file);
  expect_to_resume();
}

TEST_F(FrozenRuns, ARunIsCalibratedAndItsCopyPredictsTheSame) {
  if (!kernels::serves(kernels::Arithmetic::kInt8)) GTEST_SKIP() << "there is no VNNI";
  unpack("ssd");
  succeed("eval", {"--checkpoint", "run", "--data", "data", "--precision", "int8"});
  succeed("predict", {"--checkpoint", "run/int8.safetensors", "--out", "found",
                      "data/JPEGImages/0.png", "data/JPEGImages/1.png"});
  expect_same_objects("predictions.json", 0.97);
}

TEST_F(FrozenRuns, AUNetPredictsTheSameAndResumes) {
  unpack("unet");
  predict({"data/images/sub-01_ses-1.nii.gz", "data/images/sub-01_ses-2.nii.gz"});
  const Outcome scores = succeed(
      "eval", split("--metric label_scores --truth predicted --predictions found --json", ' '));
  EXPECT_GT(scores.json()["metrics"]["dice"], 0.998);
  expect_to_resume();
}

TEST_F(FrozenRuns, APoseNetworkPredictsTheSameAndResumes) {
  unpack("pose");
  predict({"data/train2017/1.png", "data/train2017/2.png", "--detector", "boxes.json"});
  expect_same_objects("alphapose-results.json", 1);
  expect_to_resume();
}

}  // namespace
}  // namespace toolkit::test
