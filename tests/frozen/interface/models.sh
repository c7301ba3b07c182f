#!/usr/bin/env bash
# With the options that a release stored, the bundled models declare the tensors that its checkpoints
# hold. The third argument is the program list_tensors.
# shellcheck source=SCRIPTDIR/../common.sh
source "$(dirname "$0")/../common.sh"

while read -r model _ _ entry; do
  run 0 "$3" "$entry"
  echo "$model $(wc -l <out.txt) $(sort out.txt | sha256sum | cut -c -32) $entry"
done < <(grep -v '^#' "$frozen/interface/models.txt") >models.txt
expect_subset "these models now have other tensors" "$frozen/interface/models.txt" models.txt
