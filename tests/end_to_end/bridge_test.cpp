// plugins/examples/torch_module, through toolkit.libtorch/1.
#include "host/manifest/manifest.hpp"
#include "support/command_test.hpp"

namespace toolkit::test {
namespace {

class Bridge : public CommandTest {
 protected:
  Outcome train(const std::string& flags) const {
    return succeed("train",
                   apart + split("--plugin pranet --set model.use=torch_module --threads 1 --set "
                                 "input_size=32 --set dataset.size=32 --set dataset.train=32 --set "
                                 "dataset.val=4 --lr 0.02 --log-every 1 " +
                                     flags,
                                 ' '));
  }

  const Strings apart{"--plugin-path", TOOLKIT_FIXTURE_FOLDER "/apart"};
};

TEST_F(Bridge, AModuleLearnsUnderItsOwnNamesAndResumesExactly) {
  train("--epochs 5 --out whole");
  const std::vector<Json> steps = events("whole", "step");
  EXPECT_LT(steps.back()["loss"].get<double>(), 0.8 * steps.front()["loss"].get<double>());
  const Json tensors = header("whole/best.safetensors");
  EXPECT_EQ(tensors["stem.weight"]["shape"], Json({16, 3, 3, 3}));
  EXPECT_EQ(tensors["norm.num_batches_tracked"]["dtype"], "I64");

  train("--epochs 5 --out broken --max-steps 7");
  succeed("train", apart + Strings{"--resume", "broken"});
  EXPECT_TRUE(tensor_bytes("whole/last.safetensors") == tensor_bytes("broken/last.safetensors"));
  EXPECT_EQ(succeed("eval", apart + Strings{"--checkpoint", "whole/last.safetensors", "--threads",
                                            "1", "--json"})
                .json()["metrics"]["dice"],
            events("whole", "eval").back()["metrics"]["dice"]);
}

TEST_F(Bridge, TheSeedChoosesTheFirstWeightsAndFreezingHoldsThem) {
  // Frozen, the module stays as it began, running statistics and all.
  const auto stem_and_norm = [&](const std::string& out, const std::string& flags) {
    train("--no-eval --set train.freeze=stem,norm --out " + out + " " + flags);
    std::string bytes;
    const Json tensors = header(out + "/last.safetensors");
    for (const char* name : {"stem.weight", "norm.running_mean"}) {
      const std::vector<size_t> range = tensors[name]["data_offsets"];
      bytes += tensor_bytes(out + "/last.safetensors").substr(range[0], range[1] - range[0]);
    }
    return bytes;
  };
  const std::string first = stem_and_norm("a", "--seed 1 --max-steps 1");
  EXPECT_TRUE(first == stem_and_norm("b", "--seed 1 --max-steps 3"));
  EXPECT_FALSE(first == stem_and_norm("c", "--seed 2 --max-steps 1"));
}

TEST_F(Bridge, ItTrainsOnSeveralProcessesAndSaysWhatItGivesUp) {
  EXPECT_THAT(train("--nproc 2 --sync --amp --ema --max-steps 2 --out run").err,
              HasSubstr("the host cannot pool their statistics"));
  EXPECT_THAT(error_of("export", apart + Strings{"--checkpoint", "run", "--out", "a.onnx"}),
              HasSubstr("it calls LibTorch itself"));
}

TEST_F(Bridge, AnotherLibTorchRefusesIt) {
  std::string library = read_bytes(TOOLKIT_FIXTURE_FOLDER "/apart/torch_module.so");
  library.at(library.find("libtorch: '" + libtorch_version()) + 11) = '1';
  scratch.write("old/torch_module.so", library);
  EXPECT_THAT(error_of("plugins", {"info", "torch_module", "--plugin-path", "old"}),
              AllOf(HasSubstr("it links LibTorch 1."), HasSubstr("has " + libtorch_version())));
}

}  // namespace
}  // namespace toolkit::test
