#include "host/recipe/migration.hpp"

#include "host/base/yaml.hpp"
#include "host/manifest/registry.hpp"
#include "host/recipe/recipe.hpp"
#include "support/scratch.hpp"

namespace toolkit::test {
namespace {

Json yaml_tree(const std::string& text) { return parse_yaml(text, "the test"); }

Json first_version_recipe(const std::string& plugin) {
  return yaml_tree(
      read_text(TOOLKIT_SOURCE_FOLDER "/tests/frozen/format_1/recipes/" + plugin + ".yaml"));
}

TEST(Migrations, EachVersionsRowsApplyInOrderFromTheRecipesOwn) {
  const Json table = yaml_tree(R"(
2: [{key: data.a, was: 1}, {key: old, renamed: train.new}]
3: [{key: data.a, renamed: data.b}, {key: c, was: 2, fault: true}])");
  EXPECT_EQ(migrate_with_weights(yaml_tree("{old: 7}"), "x", table),
            yaml_tree("{data: {b: 1}, train: {new: 7}, c: 2, version: 3}"));
  EXPECT_EQ(migrate_with_weights(yaml_tree("{version: 2, old: 7, c: 5}"), "x", table),
            yaml_tree("{version: 3, old: 7, c: 5}"));
  EXPECT_THAT(refusal([&] { migrate_with_weights(yaml_tree("version: 4"), "x", table); }),
              HasSubstr("x: its recipe's version is 4, and this toolkit reads up to 3; upgrade"));
  EXPECT_THAT(refusal([&] { migrate_with_weights(yaml_tree("data: 4"), "x", table); }),
              HasSubstr("x: its recipe has a value where a map of keys belongs"));
}

TEST(Migrations, AComponentsRowsReachEveryEntryThatUsesIt) {
  const Json table = yaml_tree(R"(
2: [{component: transform/flip, key: a, was: 1}, {component: transform/flip, key: b, renamed: c}])");
  const Json stored = yaml_tree(R"(
transforms: {mirror: {use: flip, a: 2}, again: {use: flip}, flip: {use: pad}, gone: ~}
phases: {late: {transforms: {mirror: {b: 3}, new: {use: flip}}}})");
  EXPECT_EQ(migrate_with_weights(stored, "x", table), yaml_tree(R"(
transforms: {mirror: {use: flip, a: 2}, again: {use: flip, a: 1}, flip: {use: pad}, gone: ~}
phases: {late: {transforms: {mirror: {c: 3}, new: {use: flip, a: 1}}}}
version: 2)"));
}

TEST(Migrations, ANewRunFromAStoredRecipeKeepsItsSettingsButNotItsFaults) {
  Json table = migration_table();
  table["2"].push_back(yaml_tree("{key: setting, was: 1}"));
  table["2"].push_back(yaml_tree("{key: misreading, was: 1, fault: true}"));
  const Json stored = migrate_config(first_version_recipe("pranet"), "x", table);
  EXPECT_EQ(member(stored, "version"), recipe_version());
  EXPECT_EQ(member(stored, "setting"), 1);
  EXPECT_FALSE(stored.contains("misreading"));
  const Json layer = yaml_tree("{plugin: pranet, train: {epochs: 3}}");
  EXPECT_EQ(migrate_config(layer, "x", table), layer);
}

TEST(Migrations, OnlyACompleteRecipeIsNotLaidOverItsPlugins) {
  const Registry registry({TOOLKIT_PLUGIN_FOLDER});
  const auto has_rotation = [&](const Json& file) {
    return Recipe::for_plugin("pranet", migrate_config(file, "x"), registry)
        .at("transforms")
        .contains("rotate");
  };
  Json file = first_version_recipe("pranet");
  file["transforms"].erase("rotate");
  EXPECT_FALSE(has_rotation(file));
  file["optimizer"].erase("lr");
  EXPECT_TRUE(has_rotation(file));
}

// Otherwise the value that stored weights get would change with the key's default.
TEST(Migrations, TheTableHasARowForEveryLaterKey) {
  const Registry registry({TOOLKIT_PLUGIN_FOLDER});
  for (const char* plugin : {"fastpose", "pranet", "ssd_resnet34", "unet_pipe"}) {
    const Json stored = migrate_with_weights(first_version_recipe(plugin), plugin);
    EXPECT_THAT(changed_keys(stored, Recipe(stored, registry).tree()), IsEmpty()) << plugin;
  }
}

}  // namespace
}  // namespace toolkit::test
