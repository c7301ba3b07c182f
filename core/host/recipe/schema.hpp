// All that the host knows of its own recipe keys, from recipe_schema.yaml.
#pragma once

#include "host/manifest/option.hpp"

namespace toolkit {

/// The host's own keys, with dots between their levels.
const Options& host_options();

enum class Trait : uint8_t {
  kTransient,           ///< It is about one start of a run, and is never stored.
  kResumable,           ///< A resumed run may change it, and keeps its result.
  kResumableInexactly,  ///< A resumed run may change it, but then differs from an unbroken one.
  kPerPhase,            ///< A phase may change it.
  kPerRank,             ///< The ranks of a run may disagree about it.
  kPerCommand,          ///< Scoring and predicting do not take it from a checkpoint.
  kCompute,             ///< It says where and how networks run, and holds for all of a command's.
  kAddress,             ///< It may name an address in object storage.
};

/// The keys, and the groups of keys, that have the trait.
const Strings& keys_with(Trait trait);
inline bool has_trait(const std::string& key, Trait trait) {
  return is_within(key, keys_with(trait));
}
/// A recipe's tree, which need not be complete, less the keys that have the trait.
Json without_keys(Json tree, Trait trait);

Json::json_pointer pointer_to(const std::string& dotted_key);

}  // namespace toolkit
