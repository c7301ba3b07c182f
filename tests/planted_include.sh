#!/usr/bin/env bash
# architecture.sh must notice an include that points up the host's layers.
# Usage: planted_include.sh SOURCE_FOLDER BUILD_FOLDER
set -euo pipefail
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -r "$1"/{apps,core,plugins} "$copy"
echo '#include "host/train/trainer.hpp"' >>"$copy/core/host/export/export.cpp"

if faults=$("$1/tests/architecture.sh" "$copy" "$2" 2>&1 >/dev/null); then
  echo "the planted include was not noticed" >&2
  exit 1
fi
diff <(echo "$faults") <(echo "FAULT: core/host/export includes no layer above it")
