#!/usr/bin/env bash
# Follows docs/tutorial.md, and then uses what the model gets with no code of its own.
# Usage: tutorial.sh PREFIX
set -euo pipefail
# shellcheck source=tests/authors/workshop.sh
source "$(dirname "${BASH_SOURCE[0]}")/workshop.sh" "$1"

page=$source_folder/docs/tutorial.md
example=$source_folder/plugins/examples/mini_unet/mini_unet.cpp
blocks cpp "$page" | diff - "$example"
(($(wc -l <"$example") < 60)) || fail "the example has grown to 60 lines"

# There is nothing to install into, so the package is unpacked to a folder on the search path.
sudo() {
  dpkg-deb -x "${*: -1}" unpacked
  mkdir -p "$XDG_DATA_HOME/toolkit"
  mv unpacked/usr/lib/toolkit/plugins "$XDG_DATA_HOME/toolkit"
}

sed '/^```cpp/,$d' "$page" >"$workshop/before.md"
sed -n '/^```cpp/,$p' "$page" >"$workshop/after.md"
follow "$workshop/before.md"
cp "$example" mini_unet.cpp
mkdir photos
write_picture photos/a.ppm
follow "$workshop/after.md"

[[ -z ${TOOLKIT_PLUGIN_PATH:-} && -s found/a.png && -s mini_unet.onnx ]] || fail "a result is missing"
dice=$(toolkit-eval --plugin mini_unet --split test --json | grep -oP '"dice":\K[0-9.]+' | head -n 1)
awk -v dice="$dice" 'BEGIN { exit !(dice > 0.8) }' || fail "the packaged model's Dice is only $dice"
