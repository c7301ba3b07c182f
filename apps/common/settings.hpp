// The flags that several commands share, and the recipe changes that flags stand for.
#pragma once

#include <vector>

#include "common/command.hpp"
#include "host/jobs/jobs.hpp"
#include "host/manifest/alias.hpp"

namespace toolkit::app {

/// --config, --cfg and --set.
Flags recipe_flags();
/// --dataset and --skip-bad.
Flags dataset_flags();
Flag detector_flag();
Flag budget_flag();
Flag like_flag();
Flag save_flag();
/// In seconds; nothing if the flag is absent.
std::optional<double> duration_of(const Arguments& arguments, const std::string& flag);
std::optional<double> budget_of(const Arguments& arguments);
/// --workers, --threads and --device.
Flags compute_flags();
/// --checkpoint, --plugin, --weights, --batch-size and the windows, for a trained network.
Flags network_flags();

/// A plugin's aliases as flags. Throws if one would hide a flag of `own`.
Flags alias_flags(const std::vector<Alias>& aliases, const Flags& own);

/// Those of the plugin that --plugin, --cfg or --checkpoint names.
std::vector<Alias> plugin_aliases(const Invocation& invocation);
Arguments parse_with_aliases(const Invocation& invocation, const std::vector<Alias>& aliases);

/// What --cfg stands for, and over it the contents of --config; an empty map without either.
Json config_file(Session& session, const Arguments& arguments);

/// What the user set: --config, and over it `settings`, the flags, the aliases and --set.
Json user_recipe(Session& session, const Arguments& arguments, const Flags& flags,
                 const std::vector<Alias>& aliases = {}, std::vector<Setting> settings = {});

/// From the flags of `network_flags`.
NetworkSource network_source(const Invocation& invocation, const Arguments& arguments,
                             const Strings& further = {});
/// The words right after --checkpoint's value that name trained networks too.
Strings further_checkpoints(const Invocation& invocation, const Arguments& arguments);
/// The writers that --save names.
Strings formats_of(const Arguments& arguments, const Registry& registry);

}  // namespace toolkit::app
