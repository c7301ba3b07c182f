#!/usr/bin/env bash
# The frozen program, which is the third argument, gets toolkit-predict's recorded results from
# libtoolkit, and calls each function of the frozen header.
# shellcheck source=SCRIPTDIR/../common.sh
source "$(dirname "$0")/../common.sh"

unset TOOLKIT_PLUGIN_PATH
run 0 "$3" "$frozen/format_1/checkpoint.safetensors" "$2" <"$frozen/abi_1_0/data/a.grid"
expect_near "$frozen/format_1/predicted.txt" out.txt

declared "$frozen/abi_1_0/include" toolkit/embed.h | sed -n 's/^function //p' >functions.txt
expect_subset "embed.c does not call" functions.txt \
  <(nm -D --undefined-only --format=just-symbols --without-symbol-versions "$3")
