#!/usr/bin/env bash
# At their defaults, the bundled models declare the tensors that users' checkpoints hold. The third
# argument is the program list_tensors.
# shellcheck source=SCRIPTDIR/../common.sh
source "$(dirname "$0")/../common.sh"

while read -r model _; do
  run 0 "$3" "$model"
  echo "$model $(wc -l <out.txt) $(sort out.txt | sha256sum | cut -c -32)"
done < <(grep -v '^#' "$frozen/interface/models.txt") >models.txt
expect_subset "these models now have other tensors" "$frozen/interface/models.txt" models.txt
