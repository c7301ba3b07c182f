// The flags that several commands share, and the recipe changes that flags stand for.
#pragma once

#include <vector>

#include "common/command.hpp"
#include "host/config/alias.hpp"
#include "host/infer/jobs.hpp"

namespace toolkit::app {

/// --config and --set.
Flags recipe_flags();
/// --dataset and --skip-bad.
Flags dataset_flags();
/// --workers, --threads and --device.
Flags compute_flags();
/// --checkpoint, --plugin, --weights, --batch-size and the windows, for a trained network.
Flags network_flags();

/// A plugin's aliases as flags. Throws if one would hide a flag of `own`.
Flags alias_flags(const std::vector<Alias>& aliases, const Flags& own);

/// Those of --plugin, if it is given.
std::vector<Alias> plugin_aliases(const Invocation& invocation);
Arguments parse_with_aliases(const Invocation& invocation, const std::vector<Alias>& aliases);

/// The contents of --config, or an empty map.
Json config_file(const Arguments& arguments);

/// What the user set: --config, and over it the flags, the aliases and --set.
Json user_recipe(const Arguments& arguments, const Flags& flags,
                 const std::vector<Alias>& aliases = {});

/// From the flags of `network_flags`.
NetworkSource network_source(const Invocation& invocation, const Arguments& arguments);

}  // namespace toolkit::app
