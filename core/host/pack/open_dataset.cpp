#include "host/pack/open_dataset.hpp"

#include "host/data/groups.hpp"
#include "host/data/pack_index.hpp"
#include "host/data/pixel_survey.hpp"
#include "host/data/roles.hpp"
#include "host/pack/pack.hpp"

namespace toolkit {

std::unique_ptr<Dataset> open_dataset(Session& session, const Recipe& recipe, const Json& trained) {
  Json known = initial_description(recipe);
  known.erase("pixel_range");
  if (const Json wanted = object_masks_wanted(recipe, session.registry()); !wanted.is_null())
    known["object_masks"] = wanted;
  for (const char* key : {"statistics", "skeleton", "sources", "object_masks"}) {
    if (trained.contains(key)) known[key] = trained[key];
  }
  const fs::path path = ready_data(session, recipe);
  const Json entry =
      is_packed(path) ? entry_for_packed(session, recipe, path) : recipe.at("dataset");
  auto dataset = std::make_unique<Dataset>(session, entry, path, known);
  const Json& classes = member(dataset->description(), "classes");
  if (known.contains("classes") && classes != known["classes"]) {
    throw InputError("{} has the classes {}, but the run needs {}", dataset->label(),
                     to_text(classes), to_text(known["classes"]));
  }
  if (!dataset->folds().empty() && !recipe.text("data.fold").empty() &&
      recipe.text("data.train_split") == "train") {
    const Fold fold = parse_fold(recipe.text("data.fold"));
    if (fold.count == std::ssize(dataset->folds())) dataset->take_fold(fold.number - 1);
  }
  // Shards keep the values of the files, for whichever run reads them.
  if (!known.contains("sources"))
    dataset->describe(describe_pixels(session, recipe, *dataset, trained));
  return dataset;
}

}  // namespace toolkit
