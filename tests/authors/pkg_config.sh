#!/usr/bin/env bash
# Follows the one-file plugin of docs/plugins.md, which is built without CMake.
# Usage: pkg_config.sh PREFIX
set -euo pipefail
# shellcheck source=tests/authors/workshop.sh
source "$(dirname "${BASH_SOURCE[0]}")/workshop.sh" "$1"

# The page is for a prefix without a space.
ln -s "$prefix" "${link:=$(mktemp -u)}"
trap 'rm -rf "$workshop" "$link"' EXIT
export PKG_CONFIG_PATH=$link/lib/pkgconfig
sed -n '/^## One file/,/^## Rules/p' "$source_folder/docs/plugins.md" >page.md
blocks cpp page.md >invert.cpp
follow page.md

toolkit-data preview --plugin pranet --plugin-path . --out plain \
  --set 'transforms.invert={chance: 0, before: normalize}'
if diff -rq plain preview >/dev/null; then fail "the example changed no picture"; fi
