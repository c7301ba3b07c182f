#include "support/command_test.hpp"

namespace toolkit::test {
namespace {

class Plugins : public CommandTest {
 protected:
  const Strings with_broken{"--plugin-path", TOOLKIT_FIXTURE_FOLDER "/broken"};
  const std::string tiny = read_bytes(TOOLKIT_FIXTURE_FOLDER "/tiny.so");
};

TEST_F(Plugins, EachKindOfBrokenPluginGivesAClearError) {
  const std::map<std::string, std::string> expected{
      {"newer_major", "needs plugin ABI 2.0, and this toolkit has 1.1; upgrade"},
      {"newer_minor", "needs plugin ABI 1.99"},
      {"newer_code", "needs plugin ABI 2.0"},
      {"no_entry", "it has no entry point"},
      {"no_manifest", "no .toolkit.manifest section"},
      {"undefined_symbol", "undefined symbol: tk_nowhere"},
      {"missing_component", "declares the model 'missing_component', but its code has none"},
      {"throwing_entry", "entry refused"},
  };
  for (const auto& [name, cause] : expected) {
    EXPECT_THAT(error_of("train", with_broken + Strings{"--plugin", name}),
                AllOf(HasSubstr(name + ".so"), HasSubstr(cause)));
  }
  EXPECT_THAT(error_of("train", with_broken + Strings{"--plugin", "null_function"}),
              HasSubstr("lacks a function"));
  EXPECT_THAT(error_of("train", with_broken + Strings{"--plugin", "short_table"}),
              HasSubstr("model 'short_table' has a wrong struct_size"));
}

TEST_F(Plugins, OneFromNewerHeadersLoadsIfItsManifestNeedsNoMore) {
  EXPECT_THAT(error_of("train", with_broken + Strings{"--plugin", "newer_headers"}, 1),
              HasSubstr("thrown across"));
}

TEST_F(Plugins, ATruncatedFileIsRefusedWhereverItIsCut) {
  for (const size_t length :
       {size_t{0}, size_t{30}, size_t{1000}, tiny.size() / 2, tiny.size() - 1}) {
    scratch.write("cut/cut.so", tiny.substr(0, length));
    EXPECT_THAT(error_of("train", {"--plugin-path", "cut", "--plugin", "cut"}),
                HasSubstr("cut.so: this plugin cannot be used: the file is truncated"));
  }
  scratch.write("cut/cut.so", "just some text");
  EXPECT_THAT(error_of("plugins", {"--plugin-path", "cut", "info", "cut"}),
              HasSubstr("not a shared library"));
}

TEST_F(Plugins, AComponentThatThrowsIsNamedWithItsMessage) {
  const auto with_fault = [&](const std::string& fault) {
    return error_of(
        "train", {"--plugin", "tiny", "--set", "loss.use=uneven", "--set", "loss.fault=" + fault},
        1);
  };
  EXPECT_EQ(with_fault("create"), "error: loss 'uneven' of plugin 'tiny' failed: no state for you");
  EXPECT_THAT(with_fault("throw"), HasSubstr("the loss gave up"));
  EXPECT_THAT(with_fault("throw_int"), HasSubstr("an exception of unknown type"));
  EXPECT_THAT(error_of("train", with_broken + Strings{"--plugin", "throwing_create"}, 1),
              HasSubstr("thrown across"));
}

TEST_F(Plugins, TheOthersKeepWorkingBesideBrokenOnes) {
  scratch.write("cut/cut.so", tiny.substr(0, tiny.size() / 2));
  const Strings paths = with_broken + Strings{"--plugin-path", "cut"};
  succeed("train", paths + Strings{"--plugin", "tiny", "--out", "run"});
  EXPECT_EQ(events("run", "step").size(), 9);

  const Outcome list = succeed("plugins", paths + Strings{"list", "--json"});
  const Json plugins = list.json()["plugins"];
  std::map<std::string, bool> usable;
  for (const Json& plugin : plugins) usable[plugin["name"]] = !plugin.contains("error");
  EXPECT_TRUE(usable.at("ssd_resnet34"));
  EXPECT_TRUE(usable.at("throwing_entry"));  // Listing runs none of a plugin's code.
  EXPECT_FALSE(usable.at("cut"));
  EXPECT_THAT(list.err, AllOf(HasSubstr("cut.so"), HasSubstr("newer_major.so")));
}

TEST_F(Plugins, TheSearchOrderIsFlagVariableUserFolderAndNeverTheCurrentFolder) {
  for (const char* folder : {"flag", "variable", "data/toolkit/plugins", "."})
    scratch.write(fmt::format("{}/tiny.so", folder), tiny);
  const auto found = [&](const Strings& flags, const std::string& variable) -> std::string {
    return succeed("plugins", flags + Strings{"info", "tiny", "--json"},
                   {"TOOLKIT_PLUGIN_PATH=" + variable, "XDG_DATA_HOME=" + scratch / "data"})
        .json()["path"];
  };
  EXPECT_THAT(found({"--plugin-path", "flag"}, "variable"), HasSubstr("/flag/"));
  EXPECT_THAT(found({}, "variable"), HasSubstr("/variable/"));
  EXPECT_THAT(found({}, ":"), HasSubstr("/data/toolkit/plugins/"));
  EXPECT_EQ(run("plugins", {"info", "tiny"}, {"TOOLKIT_PLUGIN_PATH=:"}).status, 2);
}

TEST_F(Plugins, InfoGivesTheComponentsAndAModelsParameters) {
  const Json info = succeed("plugins", {"info", "ssd_resnet34", "--json"}).json();
  EXPECT_EQ(info["parameters"], 12'703'542);
  EXPECT_EQ(info["components"][0]["options"]["class_prior"]["default"], 0.01);
  EXPECT_THAT(succeed("plugins", {"info", "voc"}).out, HasSubstr("JPEGImages/"));
  EXPECT_THAT(error_of("plugins", {"info", "ssd_resnet43"}),
              HasSubstr("did you mean 'ssd_resnet34'"));
}

}  // namespace
}  // namespace toolkit::test
