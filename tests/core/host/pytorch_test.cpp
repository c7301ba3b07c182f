#include "host/record/npy.hpp"
#include "host/weights/checkpoint.hpp"
#include "host/weights/pickle.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

std::string sample_file(const std::string& name) {
  return TOOLKIT_SOURCE_FOLDER "/tests/parity/pytorch_files/" + name;
}

class PyTorchFiles : public ::testing::TestWithParam<std::string> {
 protected:
  static std::string file(const std::string& name) { return sample_file(GetParam() + "_" + name); }
  Scratch scratch;
};
INSTANTIATE_TEST_SUITE_P(Formats, PyTorchFiles, ::testing::Values("zip", "legacy"));

TEST_P(PyTorchFiles, BareNestedWrappedAndCudaStateDictsGiveTheSameTensors) {
  const std::map<std::string, Numbers> expected{
      {"whole", {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}},
      {"transposed", {0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11}},
      {"sliced", {4, 6, 8, 10}},
      {"expanded", {1, 1}},
      {"half", {1.5, -2}},
      {"bfloat", {1.5, -2}},
      {"count", {0x1p40}},
      {"empty", {}},
      {"parameter", {7}}};
  for (const char* name : {"bare.pth", "protocol4_é.pt", "weight.pth", "cuda.pth.tar"}) {
    const Tensors tensors = load_checkpoint_or_weights(file(name)).model;
    std::map<std::string, Numbers> found;
    for (const auto& [key, value] : tensors) found[key] = numbers(value);
    EXPECT_EQ(found, expected) << name;
    EXPECT_EQ(tensors.at("transposed").sizes(), at::IntArrayRef({4, 3}));
  }
}

TEST_P(PyTorchFiles, AnythingElseIsRefusedByName) {
  const auto why_not = [](const std::string& name) {
    return refusal([&] { load_checkpoint_or_weights(file(name)); });
  };
  EXPECT_THAT(refusal([] { load_checkpoint_or_weights(sample_file("module.pt")); }),
              AllOf(HasSubstr("module.pt"), HasSubstr("torch.nn.modules.linear.Linear"),
                    HasSubstr("state_dict()")));
  EXPECT_THAT(why_not("arguments.pt"), HasSubstr("argparse.Namespace"));
  EXPECT_THAT(why_not("other_key.pt"), HasSubstr("its keys are generator, epoch"));
  EXPECT_THAT(refusal([] { load_checkpoint(file("bare.pth")); }),
              HasSubstr("--plugin NAME --weights FILE"));
}

TEST_P(PyTorchFiles, ACutOrChangedFileIsRefusedOrReadButNeverWorse) {
  const std::string bytes = read_bytes(file("bare.pth"));
  for (size_t at = 0; at < bytes.size(); at += 3) {
    EXPECT_THROW(load_checkpoint_or_weights(scratch.write("cut", bytes.substr(0, at))), InputError)
        << at;
    std::string changed = bytes;
    changed[at] = static_cast<char>(changed[at] + 0x41);
    try {
      for (const auto& [name, value] :
           load_checkpoint_or_weights(scratch.write("changed", changed)).model) {
        EXPECT_NO_THROW(value.clone()) << at;
      }
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), HasSubstr("changed")) << at;
    }
  }
}

TEST(Pickles, TheTarFormatOfTheFirstPyTorchIsRefusedAsThat) {
  const Scratch scratch;
  const std::string file =
      scratch.write("old.pth", std::string(257, '\0') + "ustar" + std::string(762, '\0'));
  EXPECT_THAT(refusal([&] { load_checkpoint_or_weights(file); }), HasSubstr("it is a tar archive"));
}

TEST(Pickles, NamingAFunctionIsRefusedInEveryWayOfNamingIt) {
  using namespace std::string_literals;
  for (const std::string& bytes : {"cbuiltins\nprint\n)R."s, "(ibuiltins\nprint\n."s,
                                   "\x8C\x08"
                                   "builtins\x8C\x05print\x93)R."s}) {
    EXPECT_THAT(refusal([&] { pickle::Reader(bytes).read(); }),
                HasSubstr("it refers to builtins.print"));
  }
  EXPECT_THAT(refusal([] { pickle::Reader("\x82\x01.").read(); }), HasSubstr("opcode 0x82"));
}

TEST(Pickles, CyclesAndDeepNestingAreHarmless) {
  pickle::Reader cycle(
      "]q\x01h\x01"
      "a.");
  const pickle::Value& list = cycle.read();
  EXPECT_EQ(list.items.at(0), &list);
  const std::string deep = "N" + std::string(200000, '\x85') + ".";
  EXPECT_EQ(pickle::Reader(deep).read().items.size(), 1);
}

TEST(Npy, NumPysFilesAreReadAndOursAreTheSameBytes) {
  const Scratch scratch;
  for (const char* name : {"plain.npy", "fortran_big_endian.npy"}) {
    const at::Tensor array = read_npy(sample_file(name));
    EXPECT_EQ(array.sizes(), at::IntArrayRef({2, 3}));
    EXPECT_THAT(numbers(array), Near({0, 1, 2, 3, 4, 5}));
    write_npy(scratch / "ours.npy", array.to(at::kFloat));
    EXPECT_EQ(read_bytes(scratch / "ours.npy"), read_bytes(sample_file("plain.npy")));
  }
  EXPECT_THAT(refusal([] { read_npy(sample_file("objects.npy")); }),
              HasSubstr("not a plain number"));
  const std::string cut = read_bytes(sample_file("plain.npy")).substr(0, 140);
  EXPECT_THAT(refusal([&] { read_npy(scratch.write("cut.npy", cut)); }), HasSubstr("cut short"));
}

}  // namespace
}  // namespace toolkit::test
