#!/usr/bin/env bash
# Follows the README of an example plugin, and checks its library, stripped.
# Usage: example.sh PREFIX EXAMPLE
set -euo pipefail
# shellcheck source=tests/authors/workshop.sh
source "$(dirname "${BASH_SOURCE[0]}")/workshop.sh" "$1"

copy_example "$2"
follow README.md

mapfile -t libraries < <(find . -maxdepth 2 -name '*.so')
((${#libraries[@]} == 1)) || fail "it must build one library, not: ${libraries[*]}"
strip "${libraries[0]}"
toolkit-plugins check "${libraries[0]}" --plugin pranet | grep ' 0 failed, 0 skipped$'
