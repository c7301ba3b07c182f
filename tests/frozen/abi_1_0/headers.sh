#!/usr/bin/env bash
# Today's headers and operations hold all that the frozen ones do, and layout.c pins all of today's.
# shellcheck source=SCRIPTDIR/../common.sh
source "$(dirname "$0")/../common.sh"
root=$frozen/../..

expect_subset "these operations are no longer promised" \
  "$frozen/abi_1_0/operations.txt" "$root/core/abi/operations.txt"

# Extensions' names, and the manifest's section.
texts() { grep -rhoP '^#define \KTK_\w+ ".*' "$@"; }
expect_subset "these have changed" <(texts "$frozen/abi_1_0/include") \
  <(texts "$root/core/abi/include" "$root/core/embed/include")

mkdir today
cp -r "$root/core/abi/include/." "$root/core/embed/include/." today
for header in toolkit/abi.h toolkit/embed.h; do
  declared today "$header" >>today.txt
  declared "$frozen/abi_1_0/include" "$header" >>frozen.txt
done
expect_subset "the headers no longer declare" frozen.txt today.txt
expect_subset "tests/core/abi/layout.c does not pin" \
  <(sed -nE 's/^struct (.*)/SIZE(\1/p; s/^(member|pointer) (.*) (.*)/PIN(\2, \3/p; s/^constant (.*)/VALUE(\1/p' today.txt) \
  <(sed -E 's/, [^,]*$//' "$root/tests/core/abi/layout.c")
