#!/usr/bin/env bash
# Each recipe is accepted, keeps its values, and gains no transform, metric or phase.
# shellcheck source=SCRIPTDIR/../common.sh
source "$(dirname "$0")/../common.sh"

# A resolved recipe as lines of "a.b.c: value".
flattened() {
  awk '{ depth = (match($0, /[^ ]/) - 1) / 2; line = substr($0, RSTART); path[depth] = path[depth - 1] line
         if (sub(/:$/, ".", path[depth]) == 0) print path[depth] }' "$1"
}
entries() { flattened "$1" | grep -E '^((transforms|metrics)\.[^.]+\.use:|phases)'; }

for recipe in "$frozen"/format_1/recipes/*.yaml; do
  run 0 toolkit-train --config "$recipe" --print-config
  expect_subset "$recipe lost" <(flattened "$recipe") <(flattened out.txt)
  diff <(entries "$recipe") <(entries out.txt) || fail "$recipe now has other entries"
done

# One that is not resolved, and builds on its plugin's.
run 0 toolkit-train --config "$frozen/format_1/frozen.yaml" --print-config
flattened out.txt >frozen.txt
expect_text frozen.txt 'model.width: 2' 'model.use: frozen_whole' 'ema.decay: 0.5' 'optimizer.name: adamw'
