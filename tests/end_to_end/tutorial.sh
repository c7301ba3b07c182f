#!/usr/bin/env bash
# Follows the example in docs/plugins.md, and then trains with its plugin, stripped.
# Usage: tutorial.sh SOURCE_FOLDER BUILD_FOLDER
set -euo pipefail
export TOOLKIT=$1 PATH=$2/bin:$PATH
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

block() { sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{//!p}" "$TOOLKIT/docs/plugins.md"; }
block cpp >invert.cpp
block sh >commands.sh
bash -e commands.sh

toolkit-data preview --plugin ssd_resnet34 --plugin-path my_plugins --out plain \
  --set 'transforms.invert={chance: 0, before: normalize}'
if diff -rq plain preview >/dev/null; then
  echo "the example changed no picture" >&2
  exit 1
fi

strip my_plugins/invert.so
toolkit-train --plugin ssd_resnet34 --plugin-path my_plugins --set 'transforms.invert={before: normalize}' \
  --set input_size=32 --max-steps 1 --no-eval
