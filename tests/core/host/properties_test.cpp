// What must hold for any input, tried on seeded random ones.
#include <random>

#include <ATen/ops/empty.h>

#include "host/base/process.hpp"
#include "host/base/yaml.hpp"
#include "host/recipe/migration.hpp"
#include "host/record/npy.hpp"
#include "host/report/page.hpp"
#include "host/weights/checkpoint.hpp"
#include "support/host_test.hpp"

namespace toolkit::test {
namespace {

class Properties : public ::testing::Test {
 protected:
  size_t below(size_t end) { return random_() % end; }

  /// Of pieces that mean something to YAML, a shell or HTML.
  std::string any_text() {
    const Strings pieces{"a",  "1",  ".",  "-",  " ",    ":",    "#",   "'",  "\"", "\\",
                         "\n", "\t", "$",  "`",  "*",    "&",    "<",   "[",  "{",  ",",
                         "~",  "é",  "細", "😀", "null", "true", "off", "e5", "0x", ";"};
    std::string text;
    for (size_t count = below(5); count > 0; --count) text += pieces[below(pieces.size())];
    return text;
  }

  Json any_tree(int depth) {
    const size_t kind = below(depth > 0 ? 7 : 5);
    if (kind == 0) return below(2) == 0 ? Json() : Json(below(2) == 0);
    if (kind == 1) return static_cast<int64_t>(random_());
    if (kind == 2)
      return std::ldexp(static_cast<double>(below(1000)) - 500, static_cast<int>(below(200)) - 100);
    if (kind < 5) return any_text();
    Json tree = kind == 5 ? Json::array() : Json::object();
    for (size_t count = below(4); count > 0; --count)
      (kind == 5 ? tree.emplace_back() : tree["k" + any_text()]) = any_tree(depth - 1);
    return tree;
  }

  /// With any bytes, and its axes in any order in memory.
  at::Tensor any_tensor() {
    const std::array types{at::kByte, at::kShort, at::kInt,   at::kLong,
                           at::kHalf, at::kFloat, at::kDouble};
    std::vector<int64_t> sizes(below(5));
    for (int64_t& size : sizes) size = static_cast<int64_t>(below(4));
    const at::Tensor tensor = at::empty(sizes, types[below(types.size())]);
    std::generate_n(static_cast<char*>(tensor.data_ptr()), tensor.nbytes(), std::ref(random_));
    return sizes.size() < 2 ? tensor
                            : tensor.transpose(0, static_cast<int64_t>(below(sizes.size())));
  }

  static std::string text_of(const at::Tensor& tensor) {
    return c10::str(tensor.dtype(), tensor.sizes(), bytes_of(tensor.contiguous()));
  }
  static std::string text_of(const Checkpoint& checkpoint) {
    std::string text = to_text({checkpoint.recipe, checkpoint.description, checkpoint.progress});
    for (const Tensors* tensors : {&checkpoint.model, &checkpoint.training}) {
      for (const auto& [name, tensor] : *tensors) text += name + text_of(tensor);
    }
    return text;
  }

  Checkpoint any_checkpoint() {
    return {{{"version", recipe_version()}, {"a", any_tree(2)}},
            any_tree(2),
            any_tree(2),
            {{"a" + any_text(), any_tensor()}, {"b" + any_text(), any_tensor()}},
            {{"optimizer/a", any_tensor()}}};
  }

  Scratch scratch;

 private:
  std::mt19937_64 random_{1};
};

TEST_F(Properties, YamlReadsBackAsItWasWritten) {
  for (int i = 0; i < 2000; ++i) {
    const Json tree{{"root", any_tree(3)}};
    ASSERT_EQ(parse_yaml(to_yaml(tree), "the test"), tree) << to_yaml(tree);
  }
}

TEST_F(Properties, ArraysAndCheckpointsReadBackAsTheyWereWritten) {
  for (int i = 0; i < 100; ++i) {
    const at::Tensor tensor = any_tensor();
    write_npy(scratch / "a.npy", tensor);
    ASSERT_EQ(text_of(read_npy(scratch / "a.npy")), text_of(tensor));
    const Checkpoint checkpoint = any_checkpoint();
    save_checkpoint(scratch / "a", checkpoint);
    ASSERT_EQ(text_of(load_checkpoint(scratch / "a")), text_of(checkpoint));
  }
}

TEST_F(Properties, NoDamageToACheckpointChangesWhatIsRead) {
  Checkpoint checkpoint = any_checkpoint();
  checkpoint.model["weight"] = tensor({1, 2}, {2});
  save_checkpoint(scratch / "whole", checkpoint);
  const std::string whole = read_bytes(scratch / "whole");
  Strings damaged{whole};
  damaged[0].replace(whole.find("\"F32\""), 5, "\"I32\"");
  for (size_t at = 0; at < whole.size(); ++at) {
    damaged.push_back(whole.substr(0, at));
    char& byte = damaged.emplace_back(whole)[at];
    byte = static_cast<char>(byte ^ (1 << below(8)));
  }
  for (const std::string& bytes : damaged) {
    fs::remove(scratch / "damaged");
    try {
      ASSERT_EQ(text_of(load_checkpoint_or_weights(scratch.write("damaged", bytes))),
                text_of(checkpoint));
    } catch (const InputError& error) {
      ASSERT_THAT(error.what(), HasSubstr(scratch / "damaged"));
    }
  }
}

TEST_F(Properties, AnEmptyAxisDoesNotExcuseOthersThatOverflow) {
  const auto framed = [](const std::string& header, size_t width) {
    std::string length(width, '\0');
    length[0] = static_cast<char>(header.size());
    return length + header;
  };
  const std::string sizes = "0,4000000000000,4000000000000";
  const std::string npy = scratch.write(
      "a.npy", std::string("\x93NUMPY\x01\x00", 8) +
                   framed("{'descr': '<f4', 'fortran_order': False, 'shape': (" + sizes + ")}", 2));
  EXPECT_THAT(refusal([&] { read_npy(npy); }), HasSubstr("its shape is not valid"));
  const std::string weights = scratch.write(
      "a", framed(R"({"a":{"dtype":"F32","data_offsets":[0,0],"shape":[)" + sizes + "]}}", 8));
  EXPECT_THAT(refusal([&] { read_safetensors(weights); }), HasSubstr("the shape and the offsets"));
}

TEST_F(Properties, AShellAndBase64GiveBackWhatWasQuotedOrEncoded) {
  std::string script;
  std::string expected;
  for (int i = 0; i < 50; ++i) {
    const std::string text = any_text() + any_text();
    const std::string url = to_data_url("a/b", text);
    script += fmt::format("printf '%s|' {}; echo {} | base64 -d\n", shell_word(text),
                          url.substr(url.find(',') + 1));
    expected += fmt::format("{0}|{0}", text);
  }
  Process shell({.arguments = {"env", "-u", "LD_PRELOAD", "-C", scratch.path(), "sh", "-c", script},
                 .capture = true});
  EXPECT_EQ(shell.wait(), 0) << shell.errors();
  EXPECT_EQ(shell.output(), expected);
}

}  // namespace
}  // namespace toolkit::test
