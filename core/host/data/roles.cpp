#include "host/data/roles.hpp"

#include "host/base/error.hpp"

namespace toolkit {
namespace {

bool handles_masks(const Json& entry, const char* kind, const Registry& registry) {
  const Json& use = member(entry, "use");
  return use.is_string() && registry.component(kind, use).object_masks;
}

}  // namespace

bool may_take_object_masks(const Recipe& recipe, const Registry& registry) {
  return !object_masks_wanted(recipe, registry).is_null() ||
         handles_masks(recipe.at("model"), "model", registry);
}

Json object_masks_wanted(const Recipe& recipe, const Registry& registry) {
  if (handles_masks(recipe.at("codec"), "codec", registry)) return "required";
  return recipe.at("model").is_null() ? Json("optional") : Json();
}

void require_roles_handled(const Recipe& recipe, const Registry& registry) {
  if (!handles_masks(recipe.at("codec"), "codec", registry)) return;
  for (const auto& [section, kind] :
       {std::pair{"transforms", "transform"}, {"filters", "filter"}}) {
    for (const Json& entry : recipe.entries(section)) {
      if (handles_masks(entry, kind, registry)) continue;
      throw InputError(
          "the {} '{}' would leave the objects' masks behind, and the codec '{}' needs them; leave "
          "it out or, if it does keep them right, add 'roles: [object_masks]' to its manifest",
          kind, to_display(entry["use"]), recipe.text("codec.use"));
    }
  }
}

}  // namespace toolkit
