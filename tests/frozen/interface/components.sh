#!/usr/bin/env bash
# The bundled components keep their names, and their options their types.
# shellcheck source=SCRIPTDIR/../common.sh
source "$(dirname "$0")/../common.sh"

run 0 toolkit-plugins list --json
sed 's/{"kind":/\n/g' out.txt | sed 1d | tr -d '"' | awk '{
  split($0, words, /,(name|summary):/); component = words[1] " " words[2]; print component
  for (rest = $0; match(rest, /[a-zA-Z0-9_]+:[{]type:[a-z_]+/); rest = substr(rest, RSTART + RLENGTH)) {
    option = substr(rest, RSTART, RLENGTH); sub(/:[{]type:/, " ", option)
    print component, option
  } }' >components.txt
expect_subset "these are gone or have changed" "$frozen/interface/components.txt" components.txt
