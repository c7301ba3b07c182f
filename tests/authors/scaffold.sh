#!/usr/bin/env bash
# Starts a project of one kind, and follows its README.
# Usage: scaffold.sh PREFIX KIND
set -euo pipefail
# shellcheck source=tests/authors/workshop.sh
source "$(dirname "${BASH_SOURCE[0]}")/workshop.sh" "$1"

toolkit-train() {
  command toolkit-train "$@" --max-steps 1 --threads 1 --set input_size=32 --set dataset.val=2
}

toolkit-plugins new "$2" brand_new
cd brand_new
follow README.md
[[ $2 != planner || $(toolkit-data plan shapes) == *"16 samples to learn from"* ]] ||
  fail "the new planner is not asked before the bundled one"

package=$(echo build/toolkit-plugin-brand-new_0.1.0_*.deb)
abi=1.0
[[ $2 != filter && $2 != planner ]] || abi=1.1
[[ $(dpkg-deb -f "$package" Depends) == *"toolkit-abi-1 (>= $abi)"* ]] || fail "the package needs no ABI"
dpkg-deb -x "$package" unpacked
toolkit-plugins info brand_new --plugin-path unpacked/usr/lib/toolkit/plugins | grep unpacked/
